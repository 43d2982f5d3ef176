package lualock_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock"
)

// A request takes a lock and hands it to a queue worker, with no moment at
// which it is free.
func Example_queueWorker() {
	client, disconnect := connect()
	defer disconnect()
	ctx := context.Background()

	type job struct {
		Name  string
		Token lualock.Token
	}
	queue := make(chan job, 2)

	// The producer. Nobody renews a detached lock, so its TTL must cover the
	// time in the queue. If the job cannot be sent, free it with Client.Revoke.
	lock, err := client.TryAcquire(ctx, "export:7")
	check(err)
	defer func() { check(lock.Release()) }() // does nothing once Detach has succeeded
	token, err := lock.Detach(ctx, 10*time.Minute)
	check(err)
	queue <- job{lock.Name(), token}
	queue <- job{lock.Name(), token} // queues can deliver twice
	close(queue)

	// The worker, in another process.
	for j := range queue {
		resumed, err := client.Resume(ctx, j.Name, j.Token)
		if errors.Is(err, lualock.ErrLost) {
			fmt.Println("skipped: taken already, or expired in the queue")
			continue
		}
		check(err)
		check(resumed.Run(ctx, func(context.Context, *lualock.Lock) error {
			fmt.Println("working on", j.Name)
			return nil
		}))
	}
	// Output:
	// working on export:7
	// skipped: taken already, or expired in the queue
}

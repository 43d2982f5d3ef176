package lualock_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock"
)

// campaign calls lead whenever this replica is the leader, and stands again
// after a loss. It returns when ctx ends, or when lead returns of its own
// accord. lead must return when its context ends.
func campaign(ctx context.Context, client *lualock.Client, lead func(context.Context, *lualock.Lock) error) error {
	for {
		err := client.Do(ctx, "leader", lead, lualock.WithTTL(10*time.Second))
		if ctx.Err() != nil || !errors.Is(err, lualock.ErrLost) {
			return err
		}
	}
}

// A leader that is told to stop keeps the lock until it has wound down. The
// next one then takes over at once, and does not wait for the lease to run out.
func Example_leaderElection() {
	client, disconnect := connect()
	defer disconnect()

	elected := make(chan struct{})
	start := func(replica string) (stop func()) {
		ctx, cancel := context.WithCancel(context.Background()) // in a program, signal.NotifyContext
		done := make(chan error)
		go func() {
			done <- campaign(ctx, client, func(ctx context.Context, _ *lualock.Lock) error {
				fmt.Println(replica, "leads")
				elected <- struct{}{}
				<-ctx.Done()
				fmt.Println(replica, "winds down")
				return nil
			})
		}()
		return func() {
			cancel()
			check(<-done)
		}
	}

	stopA := start("A")
	<-elected
	stopB := start("B")
	stopA()
	<-elected
	stopB()
	// Output:
	// A leads
	// A winds down
	// B leads
	// B winds down
}

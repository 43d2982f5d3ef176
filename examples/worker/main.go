// Worker hands a lock from a producer to a queue worker, with no moment at which it is free.
// The pattern is in submit and handle. queue.go stands for your queue and your database.
//
//	worker             takes jobs until it is told to stop
//	worker -submit 7   queues an export of account 7
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/lualock/lualock"
)

var (
	submitFor = flag.Uint64("submit", 0, "queue an export of this account, and exit")
	ttl       = flag.Duration("ttl", 10*time.Second, "how long a job stays locked after its worker is killed")
	jobLimit  = flag.Duration("limit", 5*time.Minute, "how long one attempt at a job may take")
	redeliver = flag.Duration("redeliver", 15*time.Second, "when a job that is not acknowledged is delivered again")
)

type job struct {
	Account uint64
	Token   lualock.Token // no two are alike, so it is also the job's ID
}

func lockName(account uint64) string { return fmt.Sprint("export:", account) }

// An exporter must return soon after its context ends. It must also be safe to repeat,
// because a worker can die after the work and before it has recorded that.
type exporter func(ctx context.Context, account uint64) error

// submit takes the account's lock and sends it along with the job.
// It fails with ErrHeld while an earlier export has the lock, in the queue or at work.
func submit(ctx context.Context, client *lualock.Client, q *queue, account uint64) error {
	lock, err := client.TryAcquire(ctx, lockName(account))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Release() }() // does nothing once Detach has succeeded, and the client logs a failure

	// Nobody renews a detached lock, so its TTL should cover the time in the queue.
	token, err := lock.Detach(ctx, 10*time.Minute)
	if err != nil {
		return err
	}
	message, err := json.Marshal(job{account, token})
	if err == nil {
		err = q.send(message)
	}
	if err != nil {
		// Free the account. If the job did reach the queue, its worker takes the lock afresh.
		return errors.Join(err, client.Revoke(context.WithoutCancel(ctx), lock.Name(), token))
	}
	return nil
}

// handle acknowledges a job only when it is done. After any error the job stays in the queue, and comes again.
func handle(ctx context.Context, client *lualock.Client, q *queue, message []byte, work exporter) error {
	var j job
	if err := json.Unmarshal(message, &j); err != nil {
		return err
	}
	// Without a maximum hold, a job that hangs would keep its lock and this worker for ever.
	name, lease, limit := lockName(j.Account), lualock.WithTTL(*ttl), lualock.WithMaxHold(*jobLimit)

	lock, err := client.Resume(ctx, name, j.Token, lease, limit, lualock.WithMaxWait(10*time.Second)) // waits out a short outage
	if errors.Is(err, lualock.ErrLost) {
		// The hold expired in the queue, or an earlier delivery took it. Neither means that the job is done.
		// The wait is short, because the holder may be a later job that is waiting for this very worker.
		lock, err = client.Acquire(ctx, name, lease, limit, lualock.WithMaxWait(time.Second))
	}
	if err != nil {
		return err
	}

	err = lock.Run(ctx, func(ctx context.Context, lock *lualock.Lock) error {
		// Check only now that we hold the lock. Before that, another worker could have been just about to finish the job.
		if done, err := q.isDone(j); done || err != nil {
			return err
		}
		if err := work(ctx, j.Account); err != nil {
			return err
		}
		if err := lock.Err(); err != nil {
			return err // the work may have overlapped with another holder's, so do it again
		}
		return q.markDone(j)
	})
	if err != nil {
		return err
	}
	return q.acknowledge(message)
}

func main() {
	flag.Parse()
	if err := run(export); err != nil {
		log.Fatal(err)
	}
}

func run(work exporter) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	url := cmp.Or(os.Getenv("LUALOCK_URL"), "redis://localhost:6379")
	client, err := lualock.Open(url)
	if err != nil {
		return err
	}
	defer client.Close()
	q := openQueue(url)
	defer q.pool.Close()

	if *submitFor != 0 {
		return submit(ctx, client, q, *submitFor)
	}
	// A signal interrupts the running job, and another worker starts it again.
	for ctx.Err() == nil {
		message, err := q.receive(*redeliver)
		if err != nil {
			slog.Error("the queue cannot be read", "err", err)
			_ = sleep(ctx, time.Second)
		} else if message == nil {
			_ = sleep(ctx, 100*time.Millisecond)
		} else if err := handle(ctx, client, q, message, work); err != nil {
			slog.Warn("the job stays in the queue", "job", message, "err", err)
		} else {
			slog.Info("the job is done", "job", message)
		}
	}
	return nil
}

// export stands for your work.
func export(ctx context.Context, account uint64) error {
	slog.Info("exporting", "account", account)
	return sleep(ctx, 3*time.Second)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

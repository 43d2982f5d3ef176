// Leader elects one of its copies to lead, while the others stand by. The pattern is in campaign.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/lualock/lualock"
)

const windDownLimit = 20 * time.Second

var ttl = flag.Duration("ttl", 10*time.Second, "how long there is no leader after one is killed")

// A task must return soon after its context ends, because another copy may be about to lead.
type task func(context.Context) error

// campaign calls lead whenever this copy is the leader. After a loss it waits to become the leader again. It returns
// when ctx ends, or when lead returns by itself.
//
// A leader that stops keeps the lock until windDown has returned. The next one then takes
// over at once. A leader that has lost the lock does not wind down: it may no longer write.
//
// A leader that is paused past its lease, or whose key is deleted, learns of the loss late.
// If its last writes could do harm, have your store check a fence: see docs/fences.md.
func campaign(ctx context.Context, client *lualock.Client, lead, windDown task) error {
	for {
		slog.Info("standing by")
		lock, err := client.Acquire(ctx, "leader", lualock.WithTTL(*ttl)) // waits through an outage too
		if err != nil {
			return unlessStopped(ctx, err)
		}
		err = lock.Run(ctx, func(leading context.Context, lock *lualock.Lock) error {
			err := unlessStopped(ctx, lead(leading))
			if lock.Err() != nil {
				return err // Run adds the loss to it
			}
			// A signal cancels the context leading, so that one can no longer report a loss. The lock's own context still can.
			held, cancel := context.WithTimeout(lock.Context(), windDownLimit)
			defer cancel()
			return errors.Join(err, windDown(held))
		})
		// err can match ErrLost because a task lost some other lock. A second Release returns the result for this lock alone.
		if lost := errors.Is(lock.Release(), lualock.ErrLost); !lost || ctx.Err() != nil {
			return err
		}
		slog.Warn("no longer the leader", "err", err)
	}
}

// unlessStopped drops an error that only says that ctx has ended. To be told to stop is not a failure.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

func main() {
	flag.Parse()
	if err := run(dispatch, flush); err != nil {
		log.Fatal(err)
	}
}

func run(lead, windDown task) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	client, err := lualock.Open(cmp.Or(os.Getenv("LUALOCK_URL"), "redis://localhost:6379"))
	if err != nil {
		return err
	}
	defer client.Close()
	return campaign(ctx, client, lead, windDown)
}

// dispatch stands for the work that only the leader may do.
func dispatch(ctx context.Context) error {
	slog.Info("leading")
	<-ctx.Done()
	return ctx.Err()
}

// flush stands for what a leader must finish before the next one begins.
func flush(ctx context.Context) error {
	slog.Info("winding down")
	select {
	case <-time.After(time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

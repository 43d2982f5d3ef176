// Cron runs a job once a period, on one of its copies. The pattern is in runOnce.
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

var (
	period = flag.Duration("every", 10*time.Second, "the time between runs")
	ttl    = flag.Duration("ttl", 30*time.Second, "the lease; a run learns within a third of it that its key is gone")
)

// A job must return soon after its context ends.
type job func(ctx context.Context, due time.Time) error

// runOnce runs the job that is due, unless another copy has taken that run.
//
// A period gets at most one run, and may get none. Nobody repeats a run that fails, is killed
// or loses its lock, and nobody makes up for one that was missed. If every run must be
// finished, let the job put it in a queue, as in examples/worker.
//
// A run that outlasts its period overlaps with the next. If Redis loses the key, as in a
// restart, a copy that is still trying can run the same period again.
func runOnce(ctx context.Context, client *lualock.Client, due time.Time, work job) {
	// All copies agree on the time that the run was due, so that is in the name.
	stamp := due.UTC().Format(time.RFC3339Nano)
	name, logger := "report:"+stamp, slog.With("due", stamp)

	// The minimum hold keeps the name taken for a whole period, however soon the run ends. A copy
	// that is late gives up after half of that. The other half allows for clocks that differ.
	trying, cancel := context.WithDeadline(ctx, due.Add(*period/2))
	defer cancel()
	lock, err := client.TryAcquire(trying, name, lualock.WithMinHold(*period), lualock.WithTTL(*ttl))
	for errors.Is(err, lualock.ErrUnavailable) && sleep(trying, time.Second) == nil {
		lock, err = client.TryAcquire(trying, name, lualock.WithMinHold(*period), lualock.WithTTL(*ttl))
	}

	// This calls TryAcquire and Run, not Do. If the job itself failed on another busy lock, Do's error would match
	// ErrHeld too, and that failure would look like a run that another copy has taken.
	if errors.Is(err, lualock.ErrHeld) {
		logger.Info("another copy has this run")
		return
	}
	if err != nil {
		logger.Error("this copy missed the run", "err", err)
		return
	}

	// Nobody would repeat this run, so a signal lets it finish. A loss still ends its context.
	err = lock.Run(context.WithoutCancel(ctx), func(ctx context.Context, _ *lualock.Lock) error { return work(ctx, due) })
	if err != nil {
		logger.Error("the run failed", "err", err)
		return
	}
	logger.Info("the run is done")
}

func main() {
	flag.Parse()
	if err := run(report); err != nil {
		log.Fatal(err)
	}
}

func run(work job) error {
	if *period <= 0 {
		return errors.New("-every must be positive")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	client, err := lualock.Open(cmp.Or(os.Getenv("LUALOCK_URL"), "redis://localhost:6379"))
	if err != nil {
		return err
	}
	defer client.Close()

	for ctx.Err() == nil {
		due := time.Now().Truncate(*period).Add(*period)
		if sleep(ctx, time.Until(due)) == nil {
			runOnce(ctx, client, due, work)
		}
	}
	return nil
}

// report stands for your job.
func report(ctx context.Context, due time.Time) error {
	slog.Info("writing the report", "due", due)
	return sleep(ctx, time.Second)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

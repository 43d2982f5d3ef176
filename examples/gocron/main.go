// Gocron runs a gocron job on one of its copies at a time. The adapter to copy is in locker.go.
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

	"github.com/go-co-op/gocron/v2"

	"github.com/lualock/lualock"
)

var (
	schedule = flag.String("schedule", "*/10 * * * * *", "when the job runs, as a cron line with seconds")
	minHold  = flag.Duration("min-hold", 5*time.Second, "how long a run keeps the lock at least; about half the time between runs")
	ttl      = flag.Duration("ttl", 10*time.Second, "how long runs are skipped after a copy is killed in a run")
)

func main() {
	flag.Parse()
	if err := run(report); err != nil {
		log.Fatal(err)
	}
}

func run(work func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	client, err := lualock.Open(cmp.Or(os.Getenv("LUALOCK_URL"), "redis://localhost:6379"), lualock.WithDefaults(lualock.WithTTL(*ttl)))
	if err != nil {
		return err
	}
	defer client.Close() // after Shutdown, so that a job keeps its lock until it returns

	scheduler, err := gocron.NewScheduler(gocron.WithDistributedLocker(locker{client, *minHold}), gocron.WithLocation(time.UTC))
	if err != nil {
		return err
	}
	task := gocron.NewTask(func(ctx context.Context) {
		if err := work(ctx); err != nil {
			slog.Error("the run failed", "err", err) // gocron would not log it
		}
	})
	// A cron line fires at the same moment on every copy. A DurationJob counts from each copy's own start.
	// The job's name is the lock's. By default it is the Go function's, which can change with the next build.
	if _, err = scheduler.NewJob(gocron.CronJob(*schedule, true), task, gocron.WithName("report")); err == nil {
		scheduler.Start()
		<-ctx.Done()
	}
	// Shutdown ends the context of a running job, and waits up to 10 s for it. Nobody repeats that run.
	return errors.Join(err, scheduler.Shutdown())
}

// report stands for your job.
func report(context.Context) error {
	slog.Info("writing the report")
	return nil
}

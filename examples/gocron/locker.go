package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/lualock/lualock"
)

// locker is a gocron.Locker. gocron skips a run after any error from Lock, and discards
// the error from Unlock. It logs neither, so the locker does.
//
// gocron gives a locker no way to stop a job. A job that loses its lock runs on, and can overlap
// with the next run. If that would do harm, take the lock in the job, as examples/cron does.
type locker struct {
	client *lualock.Client

	// minHold keeps the lock taken after a short job, so that a scheduler whose timer fires a little
	// later does not run the job again. A scheduler that is more than minHold late does run it again,
	// because gocron does not say which run a lock is for. Half the time between runs is a good value.
	// A hold that lasts until the next run makes every scheduler skip that run.
	minHold time.Duration
}

// Lock tries once. If it waited, every scheduler would run the job in its turn.
func (l locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	// Limit the try. If an outage delayed it until another scheduler's minimum hold had ended, this
	// scheduler would repeat that run.
	lock, err := l.client.TryAcquire(ctx, "gocron:"+job, lualock.WithMinHold(l.minHold), lualock.WithMaxWait(l.minHold/2))
	switch {
	case err == nil:
		return heldLock{lock, job}, nil
	case errors.Is(err, lualock.ErrHeld):
		slog.Info("the run is skipped, because the job's lock is taken", "job", job)
	case ctx.Err() == nil: // otherwise the scheduler is stopping
		slog.Error("this scheduler missed the run", "job", job, "err", err)
	}
	return nil, err
}

type heldLock struct {
	lock *lualock.Lock
	job  string
}

// Unlock releases the lock, and says what a failure means for the job.
func (h heldLock) Unlock(context.Context) error {
	err := h.lock.Release()
	if errors.Is(err, lualock.ErrLost) {
		slog.Error("the job lost its lock, and may have overlapped with another run", "job", h.job, "err", err)
	} else if err != nil {
		slog.Error("the job was not unlocked, so runs may be skipped until its lock expires", "job", h.job, "err", err)
	}
	return err
}

//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lualock/lualock"
)

// A period is the part of a trial that is measured.
type period struct{ start, end time.Time }

func afterWarmUp(length time.Duration) period {
	start := time.Now().Add(overloadWarmUp)
	return period{start, start.Add(length)}
}

func (p period) isOver() bool { return time.Now().After(p.end) }

// count adds one to n, if the present moment is within the period.
func (p period) count(n *atomic.Int64) {
	if time.Now().After(p.start) && !p.isOver() {
		n.Add(1)
	}
}

func (p period) rate(n *atomic.Int64) float64 {
	return float64(n.Load()) / p.end.Sub(p.start).Seconds()
}

// cycleOwnNames has each caller try for a lock and release it, over and over. Each name is
// used once and its TTL outlasts the trial, so every key that is left can be counted afterwards.
func cycleOwnNames(client *lualock.Client, callers int) (figures, error) {
	const cycle = 2 * farRoundTrip
	kept, err := holdThroughout(client)
	if err != nil {
		return nil, err
	}
	p := afterWarmUp(6 * cycle)
	var granted, refused, cycles atomic.Int64
	err = inParallel(callers, func(caller int) error {
		// Callers that started together would stay in step, and leave the link idle between their waves.
		time.Sleep(cycle * time.Duration(caller) / time.Duration(callers))
		for n := 0; !p.isOver(); n++ {
			lock, err := client.TryAcquire(context.Background(), fmt.Sprint("lock:", caller, ":", n), lualock.WithTTL(time.Hour))
			if errors.Is(err, lualock.ErrUnavailable) {
				p.count(&refused)
				continue
			}
			if err != nil {
				return err
			}
			p.count(&granted)
			if err := lock.Release(); err == nil {
				p.count(&cycles)
			} else if !errors.Is(err, lualock.ErrUnavailable) {
				return err
			}
		}
		return nil
	})
	f := figures{
		cyclesPerSecond: p.rate(&cycles),
		refusedShare:    float64(refused.Load()) / float64(max(1, refused.Load()+granted.Load())),
		lost:            kept.releaseAndCountLost(),
	}
	// Close waits for the clean-up of failed acquires, as it does in a program that ends.
	return f, errors.Join(err, client.Close())
}

// takeTurns has all callers wait for one name. Each holds it for 1 ms, and then waits again.
func takeTurns(length time.Duration) func(*lualock.Client, int) (figures, error) {
	return func(client *lualock.Client, callers int) (figures, error) {
		kept, err := holdThroughout(client)
		if err != nil {
			return nil, err
		}
		p := afterWarmUp(length)
		var holds atomic.Int64
		var inside atomic.Int32
		holdersTimer := newSleeper() // only the current holder uses it
		takeTurn := func() error {
			lock, err := client.Acquire(context.Background(), "hot")
			if err != nil {
				return err
			}
			if inside.Add(1) != 1 {
				return errOverlap
			}
			holdersTimer.sleep(time.Millisecond)
			inside.Add(-1)
			if err = lock.Release(); err == nil {
				p.count(&holds)
			} else if !errors.Is(err, lualock.ErrUnavailable) && !errors.Is(err, lualock.ErrLost) {
				return err
			}
			return nil
		}
		// The waiters end with the process. To withdraw them all would only make the trial longer.
		failed := make(chan error, callers)
		for range callers {
			go func() {
				var err error
				for err == nil {
					err = takeTurn()
				}
				failed <- err
			}()
		}
		select {
		case err := <-failed:
			return nil, err
		case <-time.After(time.Until(p.end)):
			return figures{holdsPerSecond: p.rate(&holds), lost: kept.releaseAndCountLost()}, nil
		}
	}
}

// Each trial also holds these locks from start to end, to see whether the load makes the client lose them. The trial
// outlasts their TTL, so they depend on their renewals.
const (
	keptCount = 100
	keptTTL   = 5 * time.Second
)

type keptLocks []*lualock.Lock

func holdThroughout(client *lualock.Client) (keptLocks, error) {
	kept := make(keptLocks, keptCount)
	return kept, inParallel(keptCount, func(i int) (err error) {
		kept[i], err = client.TryAcquire(context.Background(), fmt.Sprint("kept:", i), lualock.WithTTL(keptTTL))
		return err
	})
}

// releaseAndCountLost counts a lock as kept only if the server confirms that it still had it.
func (kept keptLocks) releaseAndCountLost() float64 {
	var n atomic.Int64
	_ = inParallel(len(kept), func(i int) error {
		if kept[i].Release() != nil {
			n.Add(1)
		}
		return nil
	})
	return float64(n.Load())
}

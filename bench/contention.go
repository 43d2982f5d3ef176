//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

var errOverlap = errors.New("two held the lock at once")

func (t trial) clients(n int, s setup) ([]locker, error) {
	lockers := make([]locker, n)
	return lockers, inParallel(n, func(i int) (err error) {
		lockers[i], err = t.connect(s)
		return err
	})
}

// hot has 32 waiters in 8 clients take one name, hold it for 1 ms and pause for 1 ms.
func hot(t trial) (figures, error) {
	const clients, waiters, warmUp, length = 8, 32, 300 * time.Millisecond, 1500 * time.Millisecond
	var commands commandCounter
	s := t.setup(waiters / clients)
	s.dial, s.customDialer = commands.dial, true
	lockers, err := t.clients(clients, s)
	if err != nil {
		return nil, err
	}
	start := time.Now().Add(warmUp)
	end := start.Add(length)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var sent atomic.Int64
	time.AfterFunc(warmUp, func() { commands.Store(0) })
	time.AfterFunc(warmUp+length, func() {
		sent.Store(commands.Load())
		cancel()
	})

	var inside atomic.Int32
	turns, waits := make([]float64, waiters), make([][]float64, waiters)
	err = inParallel(waiters, func(i int) error {
		timer := newSleeper()
		defer timer.close()
		for ctx.Err() == nil {
			asked := time.Now()
			h, err := lockers[i%clients](ctx, "hot")
			got := time.Now()
			if got.After(end) { // count an unfinished wait up to the end of the trial
				waits[i] = append(waits[i], end.Sub(asked).Seconds()*1e3)
				if err == nil {
					_ = h.Release() // some libraries release by themselves when ctx ends
				}
				return nil
			}
			if err != nil {
				return err
			}
			if got.After(start) {
				turns[i]++
				waits[i] = append(waits[i], got.Sub(asked).Seconds()*1e3)
			}
			overlap := inside.Add(1) != 1
			timer.sleep(time.Millisecond)
			inside.Add(-1)
			if overlap {
				return errOverlap
			}
			if err := h.Release(); err != nil {
				return err
			}
			timer.sleep(time.Millisecond)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	<-ctx.Done()
	var total, squares float64
	for _, n := range turns {
		total, squares = total+n, squares+n*n
	}
	return figures{
		turnsPerSecond:  total / length.Seconds(),
		p99Wait:         percentile(slices.Concat(waits...), 0.99),
		fairness:        total * total / (waiters * squares),
		commandsPerTurn: float64(sent.Load()) / total,
	}, nil
}

// handOff measures the time from a call of Release until a waiter in another client has the lock.
func handOff(t trial) (figures, error) {
	lockers, err := t.clients(2, t.setup(1))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	timer := newSleeper()
	defer timer.close()
	held, err := lockers[0](ctx, "baton")
	if err != nil {
		return nil, err
	}
	const warmUps = 2
	var latencies []float64
	for end := time.Now().Add(700 * time.Millisecond); len(latencies) <= warmUps || time.Now().Before(end); {
		holder, waiter := held, lockers[(len(latencies)+1)%2]
		var released, got time.Time
		if err := inParallel(2, func(i int) (err error) {
			if i == 0 {
				held, err = waiter(ctx, "baton")
				got = time.Now()
				return err
			}
			// Give the waiter time to start waiting. The random part keeps the release out of step with a waiter that polls.
			timer.sleep(3*time.Millisecond + rand.N(time.Millisecond))
			released = time.Now()
			return holder.Release()
		}); err != nil {
			return nil, err
		}
		latencies = append(latencies, got.Sub(released).Seconds()*1e6)
	}
	return figures{p50HandOff: percentile(latencies[warmUps:], 0.5)}, held.Release()
}

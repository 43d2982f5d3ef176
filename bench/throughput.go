//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

// trial is one workload's run for one contender, in a process of its own.
type trial struct {
	contender string
	connect   func(setup) (locker, error)
	addr      string // of the server, or of a slow link to it
	admin     redis.Conn
}

// figures maps a metric to its value.
type figures map[string]float64

func (t trial) setup(goroutines int) setup {
	return setup{addr: t.addr, goroutines: goroutines, ttl: 30 * time.Second, dial: new(net.Dialer).DialContext}
}

// serverCPU returns the seconds of CPU that the server has used.
func (t trial) serverCPU() (seconds float64) {
	info, err := redis.String(t.admin.Do("INFO", "cpu"))
	if err != nil {
		panic(err)
	}
	for line := range strings.FieldsSeq(info) {
		if key, value, _ := strings.Cut(line, ":"); key == "used_cpu_sys" || key == "used_cpu_user" {
			part, _ := strconv.ParseFloat(value, 64)
			seconds += part
		}
	}
	return seconds
}

func names(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("lock:", i)
	}
	return list
}

func inParallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// cycles has each goroutine take and release a name of its own.
func cycles(goroutines int) func(trial) (figures, error) {
	return func(t trial) (figures, error) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		run, err := t.cycler(ctx, t.setup(goroutines))
		if err == nil {
			_, err = run(150 * time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		cpu, start := t.serverCPU(), time.Now()
		count, err := run(400 * time.Millisecond)
		took, n := time.Since(start), float64(count)
		runtime.ReadMemStats(&after)
		return figures{
			cyclesPerSecond: n / took.Seconds(),
			allocations:     float64(after.Mallocs-before.Mallocs) / n,
			serverCPU:       (t.serverCPU() - cpu) * 1e6 / n,
		}, err
	}
}

// cycler returns a function that cycles for a time and returns the count.
func (t trial) cycler(ctx context.Context, s setup) (func(time.Duration) (int, error), error) {
	if t.contender == bare {
		return bareCycles(s)
	}
	lock, err := t.connect(s)
	own := names(s.goroutines)
	return func(d time.Duration) (int, error) {
		var stop atomic.Bool
		var count atomic.Int64
		time.AfterFunc(d, func() { stop.Store(true) })
		err := inParallel(s.goroutines, func(i int) error {
			for !stop.Load() {
				h, err := lock(ctx, own[i])
				if err == nil {
					err = h.Release()
				}
				if err != nil {
					return err
				}
				count.Add(1)
			}
			return nil
		})
		return int(count.Load()), err
	}, err
}

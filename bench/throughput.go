//go:build linux

package main

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

// usage returns the running totals of the costs that are reported per cycle.
func (t trial) usage() figures {
	info, err := redis.String(t.admin.Do("INFO"))
	if err != nil {
		panic(err)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	used := figures{allocations: float64(memory.Mallocs), cycleCPU: processCPU().Seconds() * 1e6}
	for line := range strings.FieldsSeq(info) {
		key, text, _ := strings.Cut(line, ":")
		switch value, _ := strconv.ParseFloat(text, 64); key {
		case "used_cpu_sys", "used_cpu_user":
			used[serverCPU] += value * 1e6
		case "total_reads_processed":
			used[serverReads] = value
		}
	}
	return used
}

// cycles has each goroutine take and release a name of its own.
func cycles(goroutines int) func(trial) (figures, error) {
	return func(t trial) (figures, error) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		run, err := t.cycler(ctx, t.setup(goroutines))
		// Warm up twice. The first run lasts until every goroutine has had a turn, so it may be used up by a pool's handshakes.
		for _, warmUp := range []time.Duration{50 * time.Millisecond, 100 * time.Millisecond} {
			if err == nil {
				_, err = run(warmUp)
			}
		}
		if err != nil {
			return nil, err
		}
		before, start := t.usage(), time.Now()
		count, err := run(400 * time.Millisecond)
		f := figures{cyclesPerSecond: float64(count) / time.Since(start).Seconds()}
		for metric, after := range t.usage() {
			f[metric] = (after - before[metric]) / float64(count)
		}
		return f, err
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

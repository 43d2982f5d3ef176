//go:build linux

package main

import (
	"context"
	"runtime"
	"time"

	"github.com/gomodule/redigo/redis"
)

func memoryInUse() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// keep holds many locks for four renewal periods, which is longer than their TTL.
func keep(locks int, ttl time.Duration) func(trial) (figures, error) {
	return func(t trial) (figures, error) {
		const takers = 256
		s := t.setup(takers)
		s.ttl, s.renew = ttl, true
		lock, err := t.connect(s)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		all, holds := names(locks), make([]hold, locks)
		memory := memoryInUse()
		if err := inParallel(takers, func(first int) (err error) {
			for i := first; i < locks && err == nil; i += takers {
				holds[i], err = lock(ctx, all[i])
			}
			return err
		}); err != nil {
			return nil, err
		}
		cpu := processCPU()
		time.Sleep(4 * ttl / 3)
		cpu = processCPU() - cpu
		kept, err := redis.Int(t.admin.Do("DBSIZE"))
		n := float64(locks)
		result := figures{
			bytesPerLock: (memoryInUse() - memory) / n,
			goroutines:   float64(runtime.NumGoroutine()),
			lost:         float64(locks - min(kept, stillTrusted(holds))),
			clientCPU:    cpu.Seconds() * 1e6 / n,
		}
		runtime.KeepAlive(all)
		return result, err
	}
}

// stillTrusted counts the holds that do not report a loss. A hold of a library that cannot report one always counts.
func stillTrusted(holds []hold) (n int) {
	for _, h := range holds {
		if l, tells := h.(interface{ Context() context.Context }); !tells || l.Context().Err() == nil {
			n++
		}
	}
	return n
}

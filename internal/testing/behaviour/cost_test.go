package behaviour_test

// These tests check counts that are the same in every run. The benchmarks measure times.

import (
	"context"
	"runtime"
	"testing"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestAnUncontendedCycleMakesAtMost14Allocations(t *testing.T) {
	c := Open(t, redistest.Get(t).URL()) // not parallel: it counts the whole process's
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	allocations := testing.AllocsPerRun(2000, func() {
		l, err := c.Acquire(ctx, "job")
		if err == nil {
			err = l.Release()
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	t.Log(allocations, "allocations")
	if allocations > 14 { // 13, and 1 more with the race detector, under which a sync.Pool drops items
		t.Fail()
	}
}

func TestHeldLocksNeedNoGoroutines(t *testing.T) {
	c := Open(t, redistest.Get(t).URL()) // not parallel: it counts the whole process's
	Acquire(t, c, "first")
	before := runtime.NumGoroutine()
	for _, name := range Numbered("job:", 1000) {
		l, err := c.Acquire(ctx, name, lualock.WithLabel("keeper"))
		OK(t, err)
		OK(t, l.Context().Err())
		defer func() { OK(t, l.Release()) }()
	}
	if after := runtime.NumGoroutine(); after > before+2 { // a timer's function may be running
		t.Fatalf("%d goroutines became %d", before, after)
	}
}

//go:build unix

package faultrun

import (
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"
)

const ms = time.Millisecond

// An instant is a reading of CLOCK_MONOTONIC, which all processes share.
type instant = time.Duration

func now() instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts); err != nil {
		panic(err)
	}
	return instant(ts.Nano())
}

// instantOf converts a time to an instant. The result can be up to 100 µs too early but is never late, so the
// conversion cannot create a false overlap.
var instantOf = func() func(time.Time) instant {
	for {
		before, anchor := now(), time.Now()
		if now()-before < 100*time.Microsecond {
			return func(t time.Time) instant { return before + t.Sub(anchor) }
		}
	}
}()

// A span is the time between two instants, both included.
type span struct{ From, Until instant }

func (s span) meets(other span) bool { return s.From <= other.Until && other.From <= s.Until }

// patience bounds a wait for what must happen.
const patience = 40 * time.Second

// await reports whether cond came to hold within patience. It counts its pauses
// and does not read the clock, so a machine that is short of CPU gets more time.
func await(cond func() bool) bool {
	const pause = 50 * ms
	for range patience / pause {
		if cond() {
			return true
		}
		time.Sleep(pause)
	}
	return false
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

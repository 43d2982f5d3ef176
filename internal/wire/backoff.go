package wire

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is the pause before retry number n, counted from 0. It doubles from
// 5 ms, with jitter, and stays small enough for several tries within timeout.
func Backoff(n int, timeout time.Duration) time.Duration {
	limit := min(5*time.Millisecond<<min(n, 6), timeout/8)
	return limit/2 + rand.N(limit/2+1)
}

// sleep waits for d. It reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

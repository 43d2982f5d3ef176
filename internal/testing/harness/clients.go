// Package harness has the helpers that the black-box tests of the library share. The tests import it with a dot, so
// that each one reads as a plain list of steps.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// Quiet keeps a client's warnings out of the test's output.
var Quiet = lualock.WithLogger(slog.New(slog.NewTextHandler(io.Discard, nil)))

// Server makes the test parallel and gives it a real server of its own.
func Server(t *testing.T) *redistest.Server {
	t.Helper()
	t.Parallel()
	return redistest.Get(t)
}

// Open returns a quiet client that is closed when the test ends.
func Open(t testing.TB, url string, opts ...lualock.ClientOption) *lualock.Client {
	t.Helper()
	c, err := lualock.Open(url, append([]lualock.ClientOption{Quiet}, opts...)...)
	OK(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Proxied returns a client that reaches s through a fault proxy. It loads the scripts first, so that each call
// sends exactly one command.
func Proxied(t *testing.T, s *redistest.Server, opts ...lualock.ClientOption) (*lualock.Client, *redistest.Proxy) {
	t.Helper()
	LoadScripts(s)
	p := redistest.NewProxy(t, s.Addr)
	return Open(t, p.URL(), opts...), p
}

// Within returns a context that ends after d, or with the test.
func Within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	t.Cleanup(cancel)
	return ctx
}

// Acquire returns a lock that is released when the test ends.
func Acquire(t testing.TB, c *lualock.Client, name string, opts ...lualock.Option) *lualock.Lock {
	t.Helper()
	l, err := c.Acquire(Within(t, Patience), name, opts...)
	OK(t, err)
	t.Cleanup(func() { _ = l.Release() })
	return l
}

// Acquired is what an Acquire returned.
type Acquired struct {
	Lock *lualock.Lock
	Err  error
}

// AcquireLater starts an Acquire and does not wait for it.
func AcquireLater(ctx context.Context, c *lualock.Client, name string, opts ...lualock.Option) <-chan Acquired {
	done := make(chan Acquired, 1)
	go func() {
		l, err := c.Acquire(ctx, name, opts...)
		done <- Acquired{l, err}
	}()
	return done
}

// Granted waits for AcquireLater to succeed.
func Granted(t testing.TB, pending <-chan Acquired) *lualock.Lock {
	t.Helper()
	r := Receive(t, pending)
	OK(t, r.Err)
	t.Cleanup(func() { _ = r.Lock.Release() })
	return r.Lock
}

// Inspect returns the state of the lock, or fails the test.
func Inspect(t testing.TB, c *lualock.Client, name string) lualock.State {
	t.Helper()
	state, err := c.Inspect(context.Background(), name)
	OK(t, err)
	return state
}

// AwaitWaiters waits until the lock's queue has exactly n waiters.
func AwaitWaiters(t testing.TB, c *lualock.Client, name string, n int) {
	t.Helper()
	redistest.Eventually(t, fmt.Sprint(n, " wait"), func() bool { return Inspect(t, c, name).Waiters == n })
}

// Enqueue starts an acquire, and returns once it is last in the queue.
func Enqueue(ctx context.Context, t testing.TB, c *lualock.Client, name string, opts ...lualock.Option) <-chan Acquired {
	t.Helper()
	ahead := Inspect(t, c, name).Waiters
	pending := AcquireLater(ctx, c, name, opts...)
	AwaitWaiters(t, c, name, ahead+1)
	return pending
}

// InParallel runs f(0) to f(n-1) at once and joins their errors.
func InParallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Add(1)
		go func() {
			defer wg.Done()
			errs[i] = f(i)
		}()
	}
	wg.Wait()
	return errors.Join(errs...)
}

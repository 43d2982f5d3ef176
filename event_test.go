package lualock_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// journal records the events of each name. Close the client before reading it.
type journal struct {
	mu     sync.Mutex
	byName map[string][]string
}

func (j *journal) option() lualock.ClientOption {
	j.byName = map[string][]string{}
	return lualock.WithObserver(func(_ context.Context, e lualock.Event) {
		j.mu.Lock()
		defer j.mu.Unlock()
		entry := string(e.Kind)
		if e.Err != nil {
			entry += "!"
		}
		j.byName[e.Name] = append(j.byName[e.Name], entry)
	})
}

func (j *journal) of(name string) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.byName[name], " ")
}

func TestEveryHoldEndsWithExactlyOneEvent(t *testing.T) {
	s := server(t)
	var first, second journal
	c := open(t, s.URL(), first.option(), second.option(), lualock.WithCommandTimeout(time.Second))

	l := acquire(t, c, "released")
	ok(t, l.Extend(ctx, time.Minute))
	ok(t, inParallel(4, func(int) error { return l.Release() }))

	l = acquire(t, c, "lost at extend")
	s.Do("DEL", l.Name())
	is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	is(t, l.Release(), lualock.ErrLost)

	l = acquire(t, c, "lost at release")
	s.Do("DEL", l.Name())
	is(t, l.Release(), lualock.ErrLost)

	acquire(t, c, "left")
	_, err := c.TryAcquire(ctx, "left")
	is(t, err, lualock.ErrHeld)
	mentions(t, c.Close(), "1 lock")

	for name, want := range map[string]string{
		"released":        "acquire renew release",
		"lost at extend":  "acquire renew! lost!",
		"lost at release": "acquire lost!",
		"left":            "acquire acquire! lost!",
	} {
		equal(t, name, first.of(name), want)
		equal(t, name+", to the second observer,", second.of(name), want)
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

func logTo(f func(line string)) lualock.ClientOption {
	return lualock.WithLogger(slog.New(slog.NewTextHandler(writerFunc(func(p []byte) { f(string(p)) }), nil)))
}

func TestAStuckObserverAndLoggerDelayNoRenewalOrDeadline(t *testing.T) {
	s := server(t)
	stuck := make(chan struct{})
	defer close(stuck)
	c, p := proxied(t, s, logTo(func(string) { <-stuck }), lualock.WithObserver(func(context.Context, lualock.Event) { <-stuck }))
	kept := acquire(t, c, "kept", lualock.WithTTL(1500*time.Millisecond))
	for i := range 2 {
		fixed := acquire(t, c, fmt.Sprint(i), lualock.WithTTL(time.Second), lualock.WithoutRenewal())
		is(t, causeOf(t, fixed.Context()), lualock.ErrLost)
	}
	redistest.Eventually(t, "four renewals", func() bool { return count(p, "extend") >= 4 })
	ok(t, kept.Release())
}

func TestDoLogsAReleaseThatCannotReachRedis(t *testing.T) {
	var events journal
	var log strings.Builder
	c, p := proxied(t, server(t), events.option(), logTo(func(line string) { log.WriteString(line) }), lualock.WithCommandTimeout(time.Second))
	ok(t, c.Do(ctx, "job", func(context.Context, *lualock.Lock) error {
		p.Refuse()
		return nil
	}))
	ok(t, c.Close())
	equal(t, "the events", events.of("job"), "acquire release!")
	if !strings.Contains(log.String(), "was not released") {
		t.Fatalf("the log is %q", &log)
	}
}

func TestNothingIsLoggedWhileAllIsWell(t *testing.T) {
	c := open(t, server(t).URL(), logTo(func(line string) { t.Error(line) }))
	l := acquire(t, c, "job")
	_, err := c.Acquire(ctx, "job", lualock.WithMaxWait(time.Second))
	is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
	ok(t, l.Release())
	ok(t, c.Close())
}

package behaviour_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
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
	s := Server(t)
	var first, second journal
	c := Open(t, s.URL(), first.option(), second.option(), lualock.WithCommandTimeout(time.Second))

	l := Acquire(t, c, "released")
	OK(t, l.Extend(ctx, time.Minute))
	OK(t, InParallel(4, func(int) error { return l.Release() }))

	l = Acquire(t, c, "lost at extend")
	s.Do("DEL", l.Name())
	Is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	Is(t, l.Release(), lualock.ErrLost)

	l = Acquire(t, c, "lost at release")
	s.Do("DEL", l.Name())
	Is(t, l.Release(), lualock.ErrLost)

	Acquire(t, c, "left")
	_, err := c.TryAcquire(ctx, "left")
	Is(t, err, lualock.ErrHeld)
	Mentions(t, c.Close(), "1 lock")

	for name, want := range map[string]string{
		"released":        "acquire renew release",
		"lost at extend":  "acquire renew! lost!",
		"lost at release": "acquire lost!",
		"left":            "acquire acquire! lost!",
	} {
		Equal(t, name, first.of(name), want)
		Equal(t, name+", to the second observer,", second.of(name), want)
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
	s := Server(t)
	stuck := make(chan struct{})
	defer close(stuck)
	c, p := Proxied(t, s, logTo(func(string) { <-stuck }), lualock.WithObserver(func(context.Context, lualock.Event) { <-stuck }))
	kept := Acquire(t, c, "kept", lualock.WithTTL(1500*time.Millisecond))
	for i := range 2 {
		fixed := Acquire(t, c, fmt.Sprint(i), lualock.WithTTL(time.Second), lualock.WithoutRenewal())
		Is(t, CauseOf(t, fixed.Context()), lualock.ErrLost)
	}
	redistest.Eventually(t, "four renewals", func() bool { return Count(p, "extend") >= 4 })
	OK(t, kept.Release())
}

func TestDoLogsAReleaseThatCannotReachRedis(t *testing.T) {
	var events journal
	var log strings.Builder
	c, p := Proxied(t, Server(t), events.option(), logTo(func(line string) { log.WriteString(line) }), lualock.WithCommandTimeout(time.Second))
	OK(t, c.Do(ctx, "job", func(context.Context, *lualock.Lock) error {
		p.Refuse()
		return nil
	}))
	OK(t, c.Close())
	Equal(t, "the events", events.of("job"), "acquire release!")
	if !strings.Contains(log.String(), "was not released") {
		t.Fatalf("the log is %q", &log)
	}
}

func TestNothingIsLoggedWhileAllIsWell(t *testing.T) {
	c := Open(t, Server(t).URL(), logTo(func(line string) { t.Error(line) }))
	l := Acquire(t, c, "job")
	_, err := c.Acquire(ctx, "job", lualock.WithMaxWait(time.Second))
	Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
	OK(t, l.Release())
	OK(t, c.Close())
}

// endsWhenAsked has a deadline that, once it is due, passes just as a waiter is about to send a request.
type endsWhenAsked struct {
	context.Context
	due  atomic.Bool
	done chan struct{}
	end  sync.Once
}

func (c *endsWhenAsked) Done() <-chan struct{} { return c.done }

func (c *endsWhenAsked) Err() error {
	if !c.due.Load() {
		return nil
	}
	c.end.Do(func() { close(c.done) })
	return context.DeadlineExceeded
}

func TestAWaitThatRunsOutJustBeforeARefreshDoesNotBlameTheQueue(t *testing.T) {
	var log Log
	c := Open(t, Server(t).URL(), log.Option())
	l := Acquire(t, c, "job")
	deadline := &endsWhenAsked{Context: ctx, done: make(chan struct{})}
	waiter := Enqueue(deadline, t, c, "job")
	redistest.Eventually(t, "it has heard of its place", func() bool { return c.Stats().Waiting == 1 })
	deadline.due.Store(true)
	Is(t, Receive(t, waiter).Err, lualock.ErrHeld, context.DeadlineExceeded)
	OK(t, l.Release())
	OK(t, c.Close())
	Equal(t, "the log", fmt.Sprint(log.Lines("lualock")), "[]")
}

func TestAPanickingObserverIsLoggedAndTheOthersGoOn(t *testing.T) {
	var log Log
	var seen []lualock.EventKind
	c := Open(t, Server(t).URL(), log.Option(),
		lualock.WithObserver(func(context.Context, lualock.Event) { panic("a bug") }),
		lualock.WithObserver(func(_ context.Context, e lualock.Event) { seen = append(seen, e.Kind) }))
	OK(t, Acquire(t, c, "job").Release())
	OK(t, c.Close())
	Equal(t, "the events", fmt.Sprint(seen), "[acquire release]")
	Equal(t, "lines with the panic and its stack", len(log.Lines(`a bug\ngoroutine`)), 2)
}

func TestAnObserverThatFallsFarBehindIsLoggedOnce(t *testing.T) {
	var log Log
	stuck := make(chan struct{})
	c := Open(t, Server(t).URL(), log.Option(), lualock.WithObserver(func(context.Context, lualock.Event) { <-stuck }))
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for range 70_000 {
		_, _ = c.TryAcquire(ended, "job") // an event, with nothing sent
	}
	log.Await(t, "fallen far behind")
	close(stuck)
	log.Await(t, "caught up")
	Equal(t, "lines", len(log.Lines("")), 2)
}

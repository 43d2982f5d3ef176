package lualock_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestCancelledCallsDisturbNoOthersOnTheOneConnection(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(patience))
	ok(t, inParallel(64, func(i int) error {
		for round := range 20 {
			name := fmt.Sprint(i, ":", round)
			if i%2 == 0 {
				if l, err := c.TryAcquire(within(t, time.Duration(round)*50*time.Microsecond), name); err == nil {
					_ = l.Release()
				}
				continue
			}
			// Inspect shows that each caller gets its own reply.
			err := c.Do(ctx, name, func(ctx context.Context, l *lualock.Lock) error {
				state, err := c.Inspect(ctx, name)
				if err == nil && (len(state.Holders) != 1 || state.Holders[0].Token != l.Token()) {
					err = fmt.Errorf("%s is %+v", name, state)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}))
	ok(t, c.Close())
	equal(t, "connections", p.Accepted(), 1)
	noKeys(t, s)
}

func TestAHoldSurvivesASilentConnection(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(1500*time.Millisecond))
	l := acquire(t, c, "job", lualock.WithTTL(3*time.Second))
	first := l.ValidUntil()
	p.Silence()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(first) })
	ok(t, l.Release())
}

func TestASlowServerIsHeard(t *testing.T) {
	c, p := proxied(t, server(t), lualock.WithCommandTimeout(3*time.Second))
	p.SetDelay(600 * time.Millisecond)
	ok(t, acquire(t, c, "job").Release())
	equal(t, "connections", p.Accepted(), 2)
}

func TestAcquireRidesOutAnOutageWithBackoff(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Second))
	p.Refuse()
	pending := acquireLater(ctx, c, "job")
	_, err := c.TryAcquire(ctx, "other")
	is(t, err, lualock.ErrUnavailable)
	if dials := p.Accepted(); dials > 50 {
		t.Fatalf("%d dials in one command timeout", dials)
	}
	p.Heal()
	heldBy(t, s, granted(t, pending))
}

func TestPassingRefusalsAreRetried(t *testing.T) {
	for reply, connections := range map[string]int{"LOADING": 1, "BUSY": 1, "MASTERDOWN": 1, "READONLY": 2} {
		t.Run(reply, func(t *testing.T) {
			c, p := proxied(t, server(t))
			ok(t, c.Ping(ctx))
			once(p, "acquire", redistest.Reply("-"+reply+" not now\r\n"))
			l, err := c.TryAcquire(ctx, "job")
			ok(t, err)
			ok(t, l.Release())
			equal(t, "connections", p.Accepted(), connections)
		})
	}
}

func TestAnExhaustedPoolStarvesNothing(t *testing.T) {
	s := server(t)
	pool := &redis.Pool{MaxActive: 1, Wait: true, Dial: func() (redis.Conn, error) {
		return redis.Dial("tcp", s.Addr, redis.DialReadTimeout(time.Millisecond))
	}}
	defer pool.Close()
	defer pool.Get().Close()
	c, err := lualock.New(pool, quiet)
	ok(t, err)
	defer c.Close()

	l := acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	first := l.ValidUntil()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(first) })
	ok(t, l.Release())
	equal(t, "the pool's connections", pool.ActiveCount(), 1)
}

func libraryGoroutines() (n int) {
	stacks := make([]byte, 1<<24)
	for _, stack := range strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		stack = strings.ReplaceAll(stack, "lualock/internal/testing/redistest", "")
		if strings.Contains(stack, "lualock/lualock.") || strings.Contains(stack, "lualock/internal/") {
			n++
		}
	}
	return n
}

func TestCloseFailsWaitersAndLeavesNoGoroutine(t *testing.T) {
	s := redistest.Get(t) // not parallel: it counts goroutines
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	s.Do("SET", "job", "rival", "PX", 600_000)
	var waiters []<-chan result
	for range 50 {
		waiters = append(waiters, acquireLater(ctx, c, "job"))
	}
	redistest.Eventually(t, "they wait", func() bool { return count(p, "acquire") >= 50 })
	ok(t, c.Close())
	for _, waiter := range waiters {
		is(t, receive(t, waiter).err, lualock.ErrClosed)
	}
	_, err := c.TryAcquire(ctx, "other")
	is(t, err, lualock.ErrClosed)
	is(t, c.Ping(ctx), lualock.ErrClosed)
	equal(t, "the keyspace", fmt.Sprint(s.Keys()), "[job]")
	redistest.Eventually(t, "all has gone", func() bool { return libraryGoroutines() == 0 && p.Open() == 0 })
}

func TestCloseRenewsUntilHoldersHaveReleased(t *testing.T) {
	s := server(t)
	c := open(t, s.URL(), lualock.WithCommandTimeout(patience))
	l := acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	closed := make(chan error, 1)
	go func() { closed <- c.Close() }()
	is(t, causeOf(t, l.Context()), lualock.ErrClosed)
	before := l.ValidUntil()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(before) })
	ok(t, l.Release())
	ok(t, receive(t, closed))
	noKeys(t, s)
}

func TestCloseNeverDeletesALockThatIsInUse(t *testing.T) {
	s := server(t)
	c := open(t, s.URL(), lualock.WithCommandTimeout(time.Second))
	a, b := acquire(t, c, "a"), acquire(t, c, "b")
	mentions(t, c.Close(), "2 lock(s)")
	mentions(t, c.Close(), "2 lock(s)")
	is(t, a.Release(), lualock.ErrLost, lualock.ErrClosed)
	heldBy(t, s, b)
}

func TestAFullServersGreetingHidesNoLoss(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	l := acquire(t, c, "job")
	s.Do("DEL", "job")
	once(p, "release", redistest.Reply("-ERR max number of clients reached\r\n"))
	is(t, l.Release(), lualock.ErrLost)
}

func TestHalfAReplyDoesNotTrapALoneCaller(t *testing.T) {
	for _, half := range []string{"+O", "*2\r\n:1\r\n", "*1\r\n$5\r\nab\r\n"} {
		t.Run(half, func(t *testing.T) {
			c, p := proxied(t, server(t), lualock.WithCommandTimeout(time.Hour))
			once(p, "inspect", redistest.Reply(half))
			ok(t, c.Ping(ctx))
			ok(t, c.Ping(ctx))
			failed := make(chan error, 1)
			go func() {
				_, err := c.Inspect(within(t, 100*time.Millisecond), "job")
				failed <- err
			}()
			is(t, receive(t, failed), lualock.ErrUnavailable, context.DeadlineExceeded)
		})
	}
}

func TestALoneCallerThatReadsForItselfCanStillGiveUp(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	for range 10 {
		arrived, proceed := holdBack(t, p, "SET")
		// After a call that was alone, the reader leaves the connection to the next.
		ok(t, c.Ping(ctx))
		ok(t, c.Ping(ctx))
		request, cancel := context.WithCancel(ctx)
		pending := acquireLater(request, c, "job")
		receive(t, arrived)
		cancel()
		is(t, receive(t, pending).err, context.Canceled)
		releases := count(p, "release")
		proceed()
		redistest.Eventually(t, "the missed grant is released", func() bool { return count(p, "release") > releases })
	}
	ok(t, c.Close())
	equal(t, "connections", p.Accepted(), 1)
	noKeys(t, s)
}

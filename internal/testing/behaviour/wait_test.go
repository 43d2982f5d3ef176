package behaviour_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func awaitSubscribers(t *testing.T, s *redistest.Server, n int) {
	t.Helper()
	redistest.Eventually(t, "the subscriptions", func() bool { return len(s.Do("PUBSUB", "CHANNELS").([]any)) == n })
}

func TestWaitersAreServedInArrivalOrderAtTwoCommandsEach(t *testing.T) {
	const clients, waiters, turns = 8, 32, 25
	s := redistest.Get(t) // not parallel: a stalled waiter would add refreshes to the count
	c, p := Proxied(t, s)
	pool := []*lualock.Client{c}
	for len(pool) < clients {
		pool = append(pool, Open(t, p.URL()))
	}
	observer := Open(t, s.URL())
	gate := Acquire(t, observer, "job")

	// Each holder keeps the lock until the one before it has queued again, so
	// arrival order is a strict rotation.
	var served []int
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i := range waiters {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range turns {
				if err := pool[i%clients].Do(ctx, "job", func(context.Context, *lualock.Lock) error {
					mu.Lock()
					served = append(served, i)
					others := min(waiters-1, waiters*turns-len(served))
					mu.Unlock()
					for {
						if state, err := observer.Inspect(ctx, "job"); err != nil || state.Waiters >= others {
							return err
						}
					}
				}); err != nil {
					t.Error(err)
				}
			}
		}()
		AwaitWaiters(t, observer, "job", i+1)
	}
	awaitSubscribers(t, s, clients)
	before, start := len(p.Commands()), time.Now()
	OK(t, gate.Release())
	wg.Wait()

	for turn, i := range served {
		Equal(t, fmt.Sprint("turn ", turn), i, turn%waiters)
	}
	commands, took := len(p.Commands())-before, time.Since(start)
	t.Logf("%.2f commands an acquisition, in %v", float64(commands)/(waiters*turns), took)
	// Some commands depend on elapsed time and not on turns: refreshes, heartbeats, and one renewal for a
	// hold that lasts over 2 ms.
	renewals := min(Count(p, "extend"), waiters*turns+1)
	if allowed := 2*waiters*turns + renewals + int(took.Seconds()*(waiters+clients+40)); commands > allowed {
		t.Errorf("%d commands, want at most %d", commands, allowed)
	}
	NoKeys(t, s)
}

func TestWaitersKeepTheirOrderLongAfterAPlacesLease(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	observer := Open(t, s.URL())
	holder := Acquire(t, observer, "job")
	var waiters []<-chan Acquired
	for range 3 {
		waiters = append(waiters, Enqueue(ctx, t, c, "job"))
	}
	before, start := len(p.Commands()), time.Now()
	_, err := observer.Acquire(ctx, "job", lualock.WithMaxWait(11*time.Second))
	Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
	if each := float64(len(p.Commands())-before) / 3 / time.Since(start).Seconds(); each > 2 {
		t.Errorf("each waiter sent %.1f commands a second", each)
	}
	for _, waiter := range waiters {
		OK(t, holder.Release())
		holder = Granted(t, waiter)
	}
}

func TestTryAcquireDoesNotJumpTheQueue(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	rival := Open(t, s.URL())
	Acquire(t, rival, "job")
	waiter := Enqueue(ctx, t, c, "job", lualock.WithLabel("first"))
	p.Blackhole()
	s.Do("DEL", "job")
	_, err := rival.TryAcquire(ctx, "job")
	Is(t, err, lualock.ErrHeld)
	Mentions(t, err, "first")
	p.Heal()
	HeldBy(t, s, Granted(t, waiter))
}

func TestDeadWaitersStallTheQueueForOnePlaceInAll(t *testing.T) {
	s := Server(t)
	dying, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	c := Open(t, s.URL())
	holder := Acquire(t, c, "job")
	for range 50 {
		AcquireLater(ctx, dying, "job")
	}
	AwaitWaiters(t, c, "job", 50)
	live := Enqueue(ctx, t, c, "job")
	p.Refuse()
	OK(t, holder.Release())
	// If the 50 places expired one after another, this would take 250 s, and Granted would give up.
	OK(t, Granted(t, live).Release())
	NoKeys(t, s)
}

func TestALockBehindManyExpiredPlacesIsFree(t *testing.T) {
	s := Server(t)
	const queue = "job:lualock:queue{job}"
	s.Do("SET", "job", "rival", "PX", 600_000)
	sha := s.Do("SCRIPT", "LOAD", Scripts()["acquire"])
	for _, token := range Numbered("dead", 250) {
		s.Do("EVALSHA", sha, 2, "job", queue, token, 1000, "", 600_000)
	}
	s.Do("PEXPIRE", queue, 3_600_000)
	s.Do("HINCRBY", queue, "until", 7_200_000) // the queue's clock moves past every place
	s.Do("DEL", "job")
	l, err := Open(t, s.URL()).TryAcquire(ctx, "job")
	OK(t, err)
	OK(t, l.Release())
	NoKeys(t, s)
}

func TestAWaiterNoticesAnotherLibrarysRelease(t *testing.T) {
	s := Server(t)
	s.Do("SET", "job", "theirs", "PX", 600_000)
	waiter := Enqueue(ctx, t, Open(t, s.URL()), "job")
	s.Do("DEL", "job")
	HeldBy(t, s, Granted(t, waiter))
}

func TestThousandsOfWaitersShareTwoConnections(t *testing.T) {
	s := redistest.Get(t) // not parallel: it takes every core
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	names := Numbered("job:", 5000)
	holders := Open(t, s.URL(), lualock.WithCommandTimeout(Patience))
	locks := make([]*lualock.Lock, len(names))
	OK(t, InParallel(len(names), func(i int) (err error) {
		locks[i], err = holders.Acquire(ctx, names[i], lualock.WithTTL(time.Hour))
		return err
	}))
	done := make(chan error, 1)
	go func() {
		done <- InParallel(len(names), func(i int) error {
			return c.Do(ctx, names[i], func(context.Context, *lualock.Lock) error { return nil })
		})
	}()
	redistest.Eventually(t, "all wait", func() bool { return s.Do("DBSIZE") == int64(2*len(names)) })
	OK(t, InParallel(len(names), func(i int) error { return locks[i].Release() }))
	OK(t, Receive(t, done))
	Equal(t, "connections", p.Accepted(), 2)
	NoKeys(t, s)
}

func TestAForeignKeyWhereTheQueueWouldBeIsLeftAlone(t *testing.T) {
	s := Server(t)
	s.Do("HSET", "job:lualock:queue{job}", "mine", 1)
	wholeCycle(t, Open(t, s.URL()), "job")
	Equal(t, "the hash", fmt.Sprint(s.Do("HGETALL", "job:lualock:queue{job}")), "[mine 1]")
	Equal(t, "its TTL", s.Do("PTTL", "job:lualock:queue{job}"), any(int64(-1)))
}

func TestCompanionKeysStartWithTheName(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	for name, want := range map[string][]string{
		"a\xff b": {"a\xff b", "a\xff b:lualock:fence{a\xff b}", "a\xff b:lualock:queue{a\xff b}"},
		"{a}:b":   {"{a}:b", "{a}:b:lualock:fence", "{a}:b:lualock:queue"},
		"a}":      {"a}", "a}:lualock:fence", "a}:lualock:queue"},
	} {
		l := Acquire(t, c, name, lualock.WithFence())
		waiter := Enqueue(ctx, t, c, name)
		if got := s.Keys(); !slices.Equal(got, want) {
			t.Fatalf("the keys are %q, want %q", got, want)
		}
		OK(t, l.Release())
		OK(t, Granted(t, waiter).Release())
		s.Do("FLUSHALL")
	}
}

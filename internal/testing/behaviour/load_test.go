package behaviour_test

// These tests count what many waiters, many holds and large values cost. The benchmarks measure rates.

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/acltest"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const maxPlaces = 1024

// crowd has n callers take and release the lock "job" once, and delivers their errors.
func crowd(c *lualock.Client, n int, opts ...lualock.Option) <-chan error {
	done := make(chan error, 1)
	go func() {
		done <- InParallel(n, func(int) error {
			return c.Do(ctx, "job", func(context.Context, *lualock.Lock) error { return nil }, opts...)
		})
	}()
	return done
}

// Not parallel: a thousand waiters would starve the leases of other tests.
func TestWaitersPastTheLimitLineUpInTheClient(t *testing.T) {
	s := redistest.Get(t)
	c, other := Open(t, s.URL()), Open(t, s.URL())
	gate := Acquire(t, other, "job")
	served := crowd(c, maxPlaces+500)
	AwaitWaiters(t, other, "job", maxPlaces)

	_, err := c.Acquire(ctx, "job", lualock.WithMaxWait(200*time.Millisecond))
	Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
	Mentions(t, err, string(gate.Token()))
	Equal(t, "places", Inspect(t, other, "job").Waiters, maxPlaces)
	OK(t, Acquire(t, c, "unrelated").Release())

	OK(t, gate.Release())
	OK(t, Receive(t, served))
	NoKeys(t, s)
}

func TestDeadWaitersAreClearedInAFewRoundTrips(t *testing.T) {
	for kind, opts := range map[string][]lualock.Option{"a free lock": nil, "a read lock": {lualock.WithShared()}} {
		t.Run(kind, func(t *testing.T) {
			s := Server(t)
			c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
			reader := Acquire(t, Open(t, s.URL()), "job", lualock.WithShared())
			// One script makes them all, so none is cleared early. The first place keeps the queue's key alive.
			s.Do("EVAL", `local function acquire(ARGV) `+Scripts()["acquire"]+` end
				for i = 0, 10000 do acquire({'dead' .. i, '1', '', '600000'}) end
				redis.call('HSET', KEYS[2], 'until', 2000000)`, 2, "job", protocol.QueueKey("job"))
			if opts == nil {
				OK(t, reader.Release())
			}
			l, err := c.TryAcquire(ctx, "job", opts...)
			OK(t, err)
			OK(t, l.Release())
			Equal(t, "round trips", Count(p, "acquire"), 3)
		})
	}
}

func TestWaitersBehindAMinimumHoldAreServedOnAFullServer(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	holder := Acquire(t, c, "job", lualock.WithMinHold(3*time.Second))
	served := crowd(c, 20)
	AwaitWaiters(t, c, "job", 20)
	s.Do("CONFIG", "SET", "maxmemory", 1)
	OK(t, holder.Release())
	OK(t, Receive(t, served))
	NoKeys(t, s)
}

func TestTheDocumentedACLRulesAreEnoughForLargeValues(t *testing.T) {
	s := Server(t)
	c := Open(t, acltest.User(t, s, aclPage, "large values"))
	lifeWithoutWaiting(t, c)
	s.Do("SET", "lock:big", strings.Repeat("x", 1<<20))
	s.Do("CONFIG", "RESETSTAT")
	_, err := c.TryAcquire(ctx, "lock:big")
	Is(t, err, lualock.ErrHeld)
	Equal(t, "the whole value was read", Ran(s, "get"), strings.HasPrefix(s.Version(), "6."))
}

func TestAnOutageCostsAFewLinesDialsAndScripts(t *testing.T) {
	const holds = 2000
	s := redistest.Get(t)
	var log Log
	c, p := Proxied(t, s, log.Option())
	locks := make([]*lualock.Lock, holds)
	OK(t, InParallel(holds, func(i int) (err error) {
		locks[i], err = c.Acquire(ctx, fmt.Sprint(i), lualock.WithTTL(time.Hour))
		return err
	}))

	p.Refuse()
	dialsBefore := p.Accepted()
	Is(t, InParallel(holds/2, func(i int) error { return locks[i].Release() }), lualock.ErrUnavailable)
	s.Do("SCRIPT", "FLUSH")
	p.Heal()
	OK(t, InParallel(holds/2, func(i int) error { return locks[holds/2+i].Release() }))
	OK(t, c.Close())

	sources := 0
	for _, cmd := range p.Commands() {
		if cmd[0] == "EVAL" {
			sources++
		}
	}
	Equal(t, "copies of a script", sources, 1)
	Equal(t, "the dials are few", p.Accepted()-dialsBefore < 50, true)
	Equal(t, "lines about the outage", len(log.Lines("cannot reach Redis"))+len(log.Lines("in reach again")), 2)
	Equal(t, "lines about releases", len(log.Lines("was not released")), 11)
	Equal(t, "lines that count the rest", len(log.Lines("repeats=990")), 1)
}

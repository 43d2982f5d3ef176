package lualock_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestReadersShareAndCannotStarveAWriter(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	a, b := acquire(t, c, "doc", lualock.WithShared()), acquire(t, c, "doc", lualock.WithShared())
	writer := enqueue(ctx, t, c, "doc")
	_, err := c.TryAcquire(ctx, "doc", lualock.WithShared())
	is(t, err, lualock.ErrHeld)
	readers := []<-chan result{enqueue(ctx, t, c, "doc", lualock.WithShared()), enqueue(ctx, t, c, "doc", lualock.WithShared())}
	state := inspect(t, c, "doc")
	equal(t, "the state", fmt.Sprint(state.Shared, len(state.Holders), state.Waiters), "true 2 3")

	ok(t, a.Release())
	equal(t, "the holder", inspect(t, c, "doc").Holders[0].Token, b.Token())
	ok(t, b.Release())
	w := granted(t, writer)
	heldBy(t, s, w)
	ok(t, w.Release())
	a, b = granted(t, readers[0]), granted(t, readers[1])
	ok(t, a.Release())
	ok(t, b.Release())
	noKeys(t, s)
}

func TestAWriterThatGivesUpLetsReadersIn(t *testing.T) {
	c := open(t, server(t).URL())
	acquire(t, c, "doc", lualock.WithShared())
	request, cancel := context.WithCancel(ctx)
	enqueue(request, t, c, "doc")
	reader := enqueue(ctx, t, c, "doc", lualock.WithShared())
	cancel()
	granted(t, reader)
}

func TestASemaphoreAdmitsAtMostItsLimit(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	var inside atomic.Int32
	ok(t, inParallel(12, func(int) (err error) {
		for i := 0; i < 10 && err == nil; i++ {
			err = c.Do(ctx, "pool", func(ctx context.Context, _ *lualock.Lock) error {
				n := inside.Add(1)
				defer inside.Add(-1)
				state, err := c.Inspect(ctx, "pool")
				if n > 3 || len(state.Holders) > 3 {
					return fmt.Errorf("%d are inside, and %d hold", n, len(state.Holders))
				}
				return err
			}, lualock.WithSemaphore(3))
		}
		return err
	}))
	noKeys(t, s)
}

func TestAnotherLimitWaitsForTheSetToDrain(t *testing.T) {
	c := open(t, server(t).URL())
	holder := acquire(t, c, "pool", lualock.WithSemaphore(3))
	waiter := enqueue(ctx, t, c, "pool", lualock.WithSemaphore(5))
	ok(t, holder.Release())
	granted(t, waiter)
}

func TestOneHoldersDeathFreesOnlyItsShare(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	dying, p := proxied(t, s, lualock.WithCommandTimeout(time.Second))
	opts := []lualock.Option{lualock.WithSemaphore(2), lualock.WithTTL(2 * time.Second), lualock.WithSafetyMargin(500 * time.Millisecond)}
	survivor := acquire(t, c, "pool", opts...)
	dead := acquire(t, dying, "pool", opts...).Context()
	p.Blackhole()
	heir := acquire(t, c, "pool", opts...)
	is(t, context.Cause(dead), lualock.ErrLost)
	equal(t, "holders", len(inspect(t, c, "pool").Holders), 2)

	ok(t, c.Revoke(ctx, "pool", heir.Token()))
	is(t, causeOf(t, heir.Context()), lualock.ErrLost)
	ok(t, survivor.Release())
	noKeys(t, s)
}

func TestAUsersSortedSetIsNoSemaphore(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	s.Do("ZADD", "scores", 1, "ann", 9e15, "bob")
	before := s.Do("DUMP", "scores")
	request, cancel := context.WithCancel(ctx)
	waiter := enqueue(request, t, c, "scores", lualock.WithShared())
	redistest.Eventually(t, "a second look", func() bool { return count(p, "acquire") > 1 })
	cancel()
	is(t, receive(t, waiter).err, context.Canceled)
	_, err := c.Resume(ctx, "scores", "bob")
	is(t, err, lualock.ErrLost)
	ok(t, c.Close())
	equal(t, "the set", s.Do("DUMP", "scores"), before)
	equal(t, "its TTL", s.Do("PTTL", "scores"), any(int64(-1)))
	equal(t, "the keys", len(s.Keys()), 1)
}

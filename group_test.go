package lualock_test

import (
	"context"
	"testing"
	"time"

	"github.com/lualock/lualock"
)

func TestGroupsInOppositeOrdersNeverDeadlock(t *testing.T) {
	s := server(t)
	clients := []*lualock.Client{open(t, s.URL()), open(t, s.URL())}
	orders := [][]string{{"a", "b", "c", "a"}, {"c", "b", "a"}}
	ok(t, inParallel(4, func(i int) error {
		for range 25 {
			g, err := clients[i%2].AcquireAll(within(t, patience), orders[i%2])
			if err != nil {
				return err
			}
			if err := g.Release(); err != nil {
				return err
			}
		}
		return nil
	}))
	equal(t, "the caller's slice", orders[1][0], "c")
	noKeys(t, s)
}

func TestAGroupThatFailsHoldsNothing(t *testing.T) {
	s := server(t)
	c := open(t, s.URL(), lualock.WithCommandTimeout(patience))
	acquire(t, c, "b")
	for _, wait := range []time.Duration{0, time.Second} {
		_, err := c.AcquireAll(ctx, []string{"a", "b", "c"}, lualock.WithMaxWait(wait), lualock.WithMinHold(time.Hour))
		is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		equal(t, "members left", s.Do("EXISTS", "a", "c"), any(int64(0)))
	}
}

func TestAMemberLostDuringTheWaitFailsTheCall(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	holder := acquire(t, c, "c")
	failed := make(chan error, 1)
	go func() {
		_, err := c.AcquireAll(ctx, []string{"a", "b", "c"}, lualock.WithTTL(2*time.Second))
		failed <- err
	}()
	awaitWaiters(t, c, "c", 1)
	s.Do("DEL", "b")
	is(t, receive(t, failed), lualock.ErrLost)
	ok(t, holder.Release())
	ok(t, c.Close())
	noKeys(t, s)
}

func TestAGroupEndsWithAnyMember(t *testing.T) {
	s := server(t)
	g, err := open(t, s.URL()).AcquireAll(ctx, []string{"b", "a"})
	ok(t, err)
	equal(t, "a stranger", g.Lock("c"), nil)
	is(t, g.Run(ctx, func(ctx context.Context, g *lualock.Group) error {
		s.Do("DEL", "b")
		is(t, g.Lock("b").Extend(ctx, time.Minute), lualock.ErrLost)
		is(t, context.Cause(ctx), lualock.ErrLost)
		is(t, context.Cause(g.Context()), lualock.ErrLost)
		heldBy(t, s, g.Lock("a"))
		return nil
	}), lualock.ErrLost)
	noKeys(t, s)
}

package behaviour_test

import (
	"context"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

func TestGroupsInOppositeOrdersNeverDeadlock(t *testing.T) {
	s := Server(t)
	clients := []*lualock.Client{Open(t, s.URL()), Open(t, s.URL())}
	orders := [][]string{{"a", "b", "c", "a"}, {"c", "b", "a"}}
	OK(t, InParallel(4, func(i int) error {
		for range 25 {
			g, err := clients[i%2].AcquireAll(Within(t, Patience), orders[i%2])
			if err != nil {
				return err
			}
			if err := g.Release(); err != nil {
				return err
			}
		}
		return nil
	}))
	Equal(t, "the caller's slice", orders[1][0], "c")
	NoKeys(t, s)
}

func TestAGroupThatFailsHoldsNothing(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL(), lualock.WithCommandTimeout(Patience))
	Acquire(t, c, "b")
	for _, wait := range []time.Duration{0, time.Second} {
		_, err := c.AcquireAll(ctx, []string{"a", "b", "c"}, lualock.WithMaxWait(wait), lualock.WithMinHold(time.Hour))
		Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		Equal(t, "members left", s.Do("EXISTS", "a", "c"), any(int64(0)))
	}
}

func TestAMemberLostDuringTheWaitFailsTheCall(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	holder := Acquire(t, c, "c")
	failed := make(chan error, 1)
	go func() {
		_, err := c.AcquireAll(ctx, []string{"a", "b", "c"}, lualock.WithTTL(2*time.Second))
		failed <- err
	}()
	AwaitWaiters(t, c, "c", 1)
	s.Do("DEL", "b")
	Is(t, Receive(t, failed), lualock.ErrLost)
	OK(t, holder.Release())
	OK(t, c.Close())
	NoKeys(t, s)
}

func TestAGroupEndsWithAnyMember(t *testing.T) {
	s := Server(t)
	g, err := Open(t, s.URL()).AcquireAll(ctx, []string{"b", "a"})
	OK(t, err)
	Equal(t, "a stranger", g.Lock("c"), nil)
	Is(t, g.Run(ctx, func(ctx context.Context, g *lualock.Group) error {
		s.Do("DEL", "b")
		Is(t, g.Lock("b").Extend(ctx, time.Minute), lualock.ErrLost)
		Is(t, context.Cause(ctx), lualock.ErrLost)
		Is(t, context.Cause(g.Context()), lualock.ErrLost)
		HeldBy(t, s, g.Lock("a"))
		return nil
	}), lualock.ErrLost)
	NoKeys(t, s)
}

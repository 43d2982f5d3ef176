package behaviour_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

// behaviours are the checks that run on every topology. Each gets two clients of its own, and must release what it takes.
var behaviours = map[string]func(t *testing.T, d deployment, c, rival *lualock.Client){
	"a holder is named and keeps others out": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		OK(t, c.Ping(ctx))
		for _, name := range AwkwardNames()[:30] {
			l := Acquire(t, c, name, lualock.WithLabel("first"))
			_, err := rival.TryAcquire(ctx, name)
			var held *lualock.HeldError
			if !errors.As(err, &held) {
				t.Fatalf("a second acquire of %.40q: %v", name, err)
			}
			Equal(t, "the holder", held.Holder.Token, l.Token())
			Equal(t, "the inspected holder", Inspect(t, rival, name).Holders[0].Token, l.Token())
			OK(t, l.Release())
		}
	},
	"waiting runs out or ends with the release": func(t *testing.T, _ deployment, c, _ *lualock.Client) {
		wholeCycle(t, c, "job")
	},
	"waiters are served in order": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		if d.isQuorum() {
			t.Skip("a quorum's waiters poll")
		}
		l := Acquire(t, c, "job")
		var waiters []<-chan Acquired
		for _, client := range []*lualock.Client{rival, c, rival, c} {
			waiters = append(waiters, Enqueue(ctx, t, client, "job"))
		}
		for _, next := range waiters {
			OK(t, l.Release())
			l = Granted(t, next)
		}
	},
	"contenders never overlap": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		var inside atomic.Int32
		OK(t, InParallel(24, func(i int) error {
			client := []*lualock.Client{c, rival}[i%2]
			return client.Do(Within(t, Patience), "job", func(ctx context.Context, l *lualock.Lock) error {
				defer inside.Add(-1)
				if inside.Add(1) > 1 {
					return errors.New("two holders at once")
				}
				return l.Extend(ctx, time.Minute)
			})
		}))
	},
	"a lease is renewed": func(t *testing.T, _ deployment, c, _ *lualock.Client) {
		l := Acquire(t, c, "job", lualock.WithTTL(2*time.Second))
		awaitRenewal(t, l)
		OK(t, l.Release())
	},
	"a fixed lease ends before the next holder starts": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		l := Acquire(t, c, "job", lualock.WithTTL(300*time.Millisecond), lualock.WithoutRenewal())
		next := Acquire(t, rival, "job")
		Is(t, context.Cause(l.Context()), lualock.ErrLost)
		Is(t, l.Release(), lualock.ErrLost)
		OK(t, next.Release())
	},
	"a revoked holder is told": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		l := Acquire(t, c, "job")
		Is(t, rival.Revoke(ctx, "job", "another token"), lualock.ErrLost)
		OK(t, rival.Revoke(ctx, "job", l.Token()))
		Is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	},
	"a detached hold is resumed once": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		first := Acquire(t, c, "job")
		d.awaitStragglers(t, first.Token())
		token, err := first.Detach(ctx, time.Minute)
		OK(t, err)
		l, err := rival.Resume(ctx, "job", token)
		OK(t, err)
		d.awaitStragglers(t, l.Token())
		_, err = c.Resume(ctx, "job", token)
		Is(t, err, lualock.ErrLost)
		OK(t, l.Release())
	},
	"a group is all or none": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		names := Numbered("part", 9)
		last := Acquire(t, rival, names[8])
		_, err := c.AcquireAll(ctx, names, lualock.WithMaxWait(0))
		Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		OK(t, Acquire(t, rival, names[0]).Release())
		OK(t, last.Release())
		g, err := c.AcquireAll(Within(t, Patience), names)
		OK(t, err)
		for _, name := range names {
			Equal(t, "the holder", Inspect(t, rival, name).Holders[0].Token, g.Lock(name).Token())
		}
		OK(t, g.Release())
	},
	"fences rise": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		if d.refuses(t, c, lualock.WithFence()) {
			return
		}
		first := Acquire(t, c, "job", lualock.WithFence())
		next := Enqueue(ctx, t, rival, "job", lualock.WithFence())
		OK(t, first.Release())
		Equal(t, "the fence rose", fenceOf(t, Granted(t, next)) > fenceOf(t, first), true)
	},
	"shares stop at the limit and keep a writer out": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		two := lualock.WithSemaphore(2)
		if d.refuses(t, c, two) && d.refuses(t, c, lualock.WithShared()) {
			return
		}
		first, second := Acquire(t, c, "job", two), Acquire(t, rival, "job", two)
		_, err := c.TryAcquire(ctx, "job", two)
		Is(t, err, lualock.ErrHeld)
		writer := Enqueue(ctx, t, rival, "job")
		OK(t, errors.Join(first.Release(), second.Release()))
		OK(t, Granted(t, writer).Release())
	},
	"a legacy lock is taken over on request": func(t *testing.T, d deployment, c, _ *lualock.Client) {
		if d.refuses(t, c, lualock.WithLegacyTakeover()) {
			return
		}
		for _, s := range d.servers {
			_, _ = s.Try("SET", "job", time.Now().Add(-time.Hour).UnixMilli()) // only the key's master takes it
		}
		_, err := c.TryAcquire(ctx, "job")
		Is(t, err, lualock.ErrHeld)
		OK(t, Acquire(t, c, "job", lualock.WithLegacyTakeover()).Release())
	},
	"a grant waits for the replicas that there are": func(t *testing.T, d deployment, c, _ *lualock.Client) {
		one := lualock.WithMinReplicas(1)
		if d.refuses(t, c, one) {
			return
		}
		if len(d.servers) > 1 {
			l := Acquire(t, c, "job", one)
			Equal(t, "a master and a replica have the key", holdersOf(d.servers, "job") >= 2, true)
			OK(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		}
		_, err := c.TryAcquire(ctx, "job", lualock.WithMinReplicas(3))
		Is(t, err, lualock.ErrUnavailable)
		Mentions(t, err, "of the 3 replicas")
	},
	"flushed scripts and cut connections go unnoticed": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		l := Acquire(t, c, "job")
		waiter := AcquireLater(ctx, rival, "job")
		for _, s := range d.servers {
			s.Do("SCRIPT", "FLUSH")
			s.Do("CLIENT", "KILL", "TYPE", "normal")
		}
		OK(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		OK(t, Granted(t, waiter).Release())
	},
}

package lualock_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
)

// Each behaviour gets two clients of its own, and releases what it takes.
var behaviours = map[string]func(t *testing.T, d deployment, c, rival *lualock.Client){
	"a holder is named and keeps others out": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		ok(t, c.Ping(ctx))
		for _, name := range awkwardNames()[:30] {
			l := acquire(t, c, name, lualock.WithLabel("first"))
			_, err := rival.TryAcquire(ctx, name)
			var held *lualock.HeldError
			if !errors.As(err, &held) {
				t.Fatalf("a second acquire of %.40q: %v", name, err)
			}
			equal(t, "the holder", held.Holder.Token, l.Token())
			equal(t, "the inspected holder", inspect(t, rival, name).Holders[0].Token, l.Token())
			ok(t, l.Release())
		}
	},
	"waiting runs out or ends with the release": func(t *testing.T, _ deployment, c, _ *lualock.Client) {
		wholeCycle(t, c, "job")
	},
	"waiters are served in order": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		if d.isQuorum() {
			t.Skip("a quorum's waiters poll")
		}
		l := acquire(t, c, "job")
		var waiters []<-chan result
		for _, client := range []*lualock.Client{rival, c, rival, c} {
			waiters = append(waiters, enqueue(ctx, t, client, "job"))
		}
		for _, next := range waiters {
			ok(t, l.Release())
			l = granted(t, next)
		}
	},
	"contenders never overlap": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		var inside atomic.Int32
		ok(t, inParallel(24, func(i int) error {
			client := []*lualock.Client{c, rival}[i%2]
			return client.Do(within(t, patience), "job", func(ctx context.Context, l *lualock.Lock) error {
				defer inside.Add(-1)
				if inside.Add(1) > 1 {
					return errors.New("two holders at once")
				}
				return l.Extend(ctx, time.Minute)
			})
		}))
	},
	"a lease is renewed": func(t *testing.T, _ deployment, c, _ *lualock.Client) {
		l := acquire(t, c, "job", lualock.WithTTL(2*time.Second))
		awaitRenewal(t, l)
		ok(t, l.Release())
	},
	"a fixed lease ends before the next holder starts": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		l := acquire(t, c, "job", lualock.WithTTL(300*time.Millisecond), lualock.WithoutRenewal())
		next := acquire(t, rival, "job")
		is(t, context.Cause(l.Context()), lualock.ErrLost)
		is(t, l.Release(), lualock.ErrLost)
		ok(t, next.Release())
	},
	"a revoked holder is told": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		l := acquire(t, c, "job")
		is(t, rival.Revoke(ctx, "job", "another token"), lualock.ErrLost)
		ok(t, rival.Revoke(ctx, "job", l.Token()))
		is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	},
	"a detached hold is resumed once": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		first := acquire(t, c, "job")
		d.awaitStragglers(t, first.Token())
		token, err := first.Detach(ctx, time.Minute)
		ok(t, err)
		l, err := rival.Resume(ctx, "job", token)
		ok(t, err)
		d.awaitStragglers(t, l.Token())
		_, err = c.Resume(ctx, "job", token)
		is(t, err, lualock.ErrLost)
		ok(t, l.Release())
	},
	"a group is all or none": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		names := numbered("part", 9)
		last := acquire(t, rival, names[8])
		_, err := c.AcquireAll(ctx, names, lualock.WithMaxWait(0))
		is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		ok(t, acquire(t, rival, names[0]).Release())
		ok(t, last.Release())
		g, err := c.AcquireAll(within(t, patience), names)
		ok(t, err)
		for _, name := range names {
			equal(t, "the holder", inspect(t, rival, name).Holders[0].Token, g.Lock(name).Token())
		}
		ok(t, g.Release())
	},
	"fences rise": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		if d.refuses(t, c, lualock.WithFence()) {
			return
		}
		first := acquire(t, c, "job", lualock.WithFence())
		next := enqueue(ctx, t, rival, "job", lualock.WithFence())
		ok(t, first.Release())
		equal(t, "the fence rose", fenceOf(t, granted(t, next)) > fenceOf(t, first), true)
	},
	"shares stop at the limit and keep a writer out": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		two := lualock.WithSemaphore(2)
		if d.refuses(t, c, two) && d.refuses(t, c, lualock.WithShared()) {
			return
		}
		first, second := acquire(t, c, "job", two), acquire(t, rival, "job", two)
		_, err := c.TryAcquire(ctx, "job", two)
		is(t, err, lualock.ErrHeld)
		writer := enqueue(ctx, t, rival, "job")
		ok(t, errors.Join(first.Release(), second.Release()))
		ok(t, granted(t, writer).Release())
	},
	"a legacy lock is taken over on request": func(t *testing.T, d deployment, c, _ *lualock.Client) {
		if d.refuses(t, c, lualock.WithLegacyTakeover()) {
			return
		}
		for _, s := range d.servers {
			_, _ = s.Try("SET", "job", time.Now().Add(-time.Hour).UnixMilli()) // only the key's master takes it
		}
		_, err := c.TryAcquire(ctx, "job")
		is(t, err, lualock.ErrHeld)
		ok(t, acquire(t, c, "job", lualock.WithLegacyTakeover()).Release())
	},
	"a grant waits for the replicas that there are": func(t *testing.T, d deployment, c, _ *lualock.Client) {
		one := lualock.WithMinReplicas(1)
		if d.refuses(t, c, one) {
			return
		}
		if len(d.servers) > 1 {
			l := acquire(t, c, "job", one)
			equal(t, "a master and a replica have the key", holdersOf(d.servers, "job") >= 2, true)
			ok(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		}
		_, err := c.TryAcquire(ctx, "job", lualock.WithMinReplicas(3))
		is(t, err, lualock.ErrUnavailable)
		mentions(t, err, "of the 3 replicas")
	},
	"flushed scripts and cut connections go unnoticed": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		l := acquire(t, c, "job")
		waiter := acquireLater(ctx, rival, "job")
		for _, s := range d.servers {
			s.Do("SCRIPT", "FLUSH")
			s.Do("CLIENT", "KILL", "TYPE", "normal")
		}
		ok(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		ok(t, granted(t, waiter).Release())
	},
}

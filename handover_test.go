package lualock_test

import (
	"context"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestADetachedLockIsResumedWithItsOwnTTL(t *testing.T) {
	s := server(t)
	var events journal
	c, p := proxied(t, s, events.option())
	l := acquire(t, c, "job")
	token, err := l.Detach(ctx, time.Hour)
	ok(t, err)
	is(t, context.Cause(l.Context()), lualock.ErrReleased)
	ok(t, l.Release())
	_, err = l.Detach(ctx, time.Hour)
	is(t, err, lualock.ErrReleased)
	ok(t, c.Close())
	equal(t, "releases", count(p, "release"), 0)
	equal(t, "the events", events.of("job"), "acquire renew detach")
	equal(t, "an hour is left", pttl(s, "job") > 59*time.Minute, true)

	worker, p := proxied(t, s)
	once(p, "resume", redistest.CutAfter)
	resumed, err := worker.Resume(ctx, "job", token, lualock.WithTTL(time.Minute))
	ok(t, err)
	heldBy(t, s, resumed)
	equal(t, "a minute is left", pttl(s, "job") <= time.Minute, true)
	ok(t, resumed.Release())
}

func TestAFailedDetachLeavesTheLockHeld(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Second))
	l := acquire(t, c, "job")
	p.Refuse()
	_, err := l.Detach(ctx, time.Hour)
	is(t, err, lualock.ErrUnavailable)
	p.Heal()
	ok(t, l.Context().Err())
	ok(t, l.Release())
	noKeys(t, s)
}

func TestOfTwoResumesOfOneTokenOneWins(t *testing.T) {
	for name, opt := range map[string]lualock.Option{"exclusive": lualock.WithLabel(""), "shared": lualock.WithSemaphore(2)} {
		t.Run(name, func(t *testing.T) {
			s := server(t)
			slow, p := proxied(t, s, lualock.WithCommandTimeout(patience))
			c := open(t, s.URL())
			token, err := acquire(t, c, "job", opt).Detach(ctx, time.Minute)
			ok(t, err)
			_, err = c.Resume(ctx, "job", token, lualock.WithSemaphore(7))
			is(t, err, lualock.ErrInvalid)

			arrived, proceed := holdBack(t, p, "resume")
			loser := make(chan error, 1)
			go func() {
				_, err := slow.Resume(ctx, "job", token)
				loser <- err
			}()
			receive(t, arrived)
			winner, err := c.Resume(ctx, "job", token, opt)
			ok(t, err)
			proceed()
			is(t, receive(t, loser), lualock.ErrLost)
			ok(t, winner.Release())
			noKeys(t, s)
		})
	}
}

func TestReleaseDoesNotWaitBehindADetach(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	l := acquire(t, c, "job")
	arrived, proceed := holdBack(t, p, "extend")
	detached := make(chan error, 1)
	go func() {
		_, err := l.Detach(ctx, time.Hour)
		detached <- err
	}()
	receive(t, arrived)
	go func() { _ = l.Release() }()
	is(t, causeOf(t, l.Context()), lualock.ErrReleased)
	proceed()
	is(t, receive(t, detached), lualock.ErrReleased)
	ok(t, l.Release())
	noKeys(t, s)
}

package behaviour_test

import (
	"context"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestADetachedLockIsResumedWithItsOwnTTL(t *testing.T) {
	s := Server(t)
	var events journal
	c, p := Proxied(t, s, events.option())
	l := Acquire(t, c, "job")
	token, err := l.Detach(ctx, time.Hour)
	OK(t, err)
	Is(t, context.Cause(l.Context()), lualock.ErrReleased)
	OK(t, l.Release())
	_, err = l.Detach(ctx, time.Hour)
	Is(t, err, lualock.ErrReleased)
	OK(t, c.Close())
	Equal(t, "releases", Count(p, "release"), 0)
	Equal(t, "the events", events.of("job"), "acquire renew detach")
	Equal(t, "an hour is left", PTTL(s, "job") > 59*time.Minute, true)

	worker, p := Proxied(t, s)
	Once(p, "resume", redistest.CutAfter)
	resumed, err := worker.Resume(ctx, "job", token, lualock.WithTTL(time.Minute))
	OK(t, err)
	HeldBy(t, s, resumed)
	Equal(t, "a minute is left", PTTL(s, "job") <= time.Minute, true)
	OK(t, resumed.Release())
}

func TestAFailedDetachLeavesTheLockHeld(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	l := Acquire(t, c, "job")
	p.Refuse()
	_, err := l.Detach(ctx, time.Hour)
	Is(t, err, lualock.ErrUnavailable)
	p.Heal()
	OK(t, l.Context().Err())
	OK(t, l.Release())
	NoKeys(t, s)
}

func TestOfTwoResumesOfOneTokenOneWins(t *testing.T) {
	for name, opt := range map[string]lualock.Option{"exclusive": lualock.WithLabel(""), "shared": lualock.WithSemaphore(2)} {
		t.Run(name, func(t *testing.T) {
			s := Server(t)
			slow, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
			c := Open(t, s.URL())
			token, err := Acquire(t, c, "job", opt).Detach(ctx, time.Minute)
			OK(t, err)
			_, err = c.Resume(ctx, "job", token, lualock.WithSemaphore(7))
			Is(t, err, lualock.ErrInvalid)

			arrived, proceed := HoldBack(t, p, "resume")
			loser := make(chan error, 1)
			go func() {
				_, err := slow.Resume(ctx, "job", token)
				loser <- err
			}()
			Receive(t, arrived)
			winner, err := c.Resume(ctx, "job", token, opt)
			OK(t, err)
			proceed()
			Is(t, Receive(t, loser), lualock.ErrLost)
			OK(t, winner.Release())
			NoKeys(t, s)
		})
	}
}

func TestReleaseDoesNotWaitBehindADetach(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	l := Acquire(t, c, "job")
	arrived, proceed := HoldBack(t, p, "extend")
	detached := make(chan error, 1)
	go func() {
		_, err := l.Detach(ctx, time.Hour)
		detached <- err
	}()
	Receive(t, arrived)
	go func() { _ = l.Release() }()
	Is(t, CauseOf(t, l.Context()), lualock.ErrReleased)
	proceed()
	Is(t, Receive(t, detached), lualock.ErrReleased)
	OK(t, l.Release())
	NoKeys(t, s)
}

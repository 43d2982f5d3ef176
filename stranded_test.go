package lualock_test

// Ways in which a lock could be left behind with nobody to release it.

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func init() {
	roles["hold"] = func(url string) error {
		c, err := lualock.Open(url)
		if err != nil {
			return err
		}
		return c.Do(ctx, "job", func(context.Context, *lualock.Lock) error {
			fmt.Println("holding")
			_, err := io.Copy(io.Discard, os.Stdin)
			return err
		}, lualock.WithTTL(2*time.Second))
	}
}

func TestAKilledHoldersLockPassesOnWithinItsTTL(t *testing.T) {
	s := server(t)
	holder := spawn(t, "hold", s.URL())
	equal(t, "the holder's word", receive(t, holder.lines), "holding")
	waiter := acquireLater(ctx, open(t, s.URL()), "job")
	ok(t, holder.Process.Kill())
	if left := pttl(s, "job"); left > 2*time.Second {
		t.Fatalf("the dead holder has %v left", left)
	}
	heldBy(t, s, granted(t, waiter))
}

func TestACancelledRequestStillReleases(t *testing.T) {
	s := server(t)
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	l, err := open(t, s.URL()).Acquire(request, "job")
	ok(t, err)
	cancel()
	ok(t, l.Context().Err())
	ok(t, l.Release())
	noKeys(t, s)
}

func TestALostReplyIsMadeGood(t *testing.T) {
	for name, fault := range map[string]redistest.Action{"cut": redistest.CutAfter, "silent": redistest.MuteAfter} {
		t.Run(name, func(t *testing.T) {
			s := server(t)
			c, p := proxied(t, s)

			once(p, "SET", fault)
			l := acquire(t, c, "job")
			heldBy(t, s, l)
			ok(t, l.Release())

			once(p, "acquire", fault)
			l, err := c.TryAcquire(ctx, "job")
			ok(t, err)
			once(p, "extend", fault)
			ok(t, l.Extend(ctx, time.Minute))
			once(p, "release", fault)
			ok(t, l.Release())
			noKeys(t, s)
			equal(t, "connections", p.Accepted(), 5)
		})
	}
}

func TestAGrantThatTheCallerMissedIsReleased(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(patience))
	arrived, proceed := holdBack(t, p, "SET")
	request, cancel := context.WithCancel(ctx)
	pending := acquireLater(request, c, "job")
	receive(t, arrived)
	cancel()
	is(t, receive(t, pending).err, context.Canceled)
	proceed()
	ok(t, c.Close())
	equal(t, "releases", count(p, "release"), 1)
	noKeys(t, s)
}

func TestAnAbandonedAcquireIsNotSentAgainAfterNoscript(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(patience))
	s.Do("SCRIPT", "FLUSH")
	s.Do("SCRIPT", "LOAD", scripts()["release"])
	arrived, proceed := holdBack(t, p, "acquire")
	request, cancel := context.WithCancel(ctx)
	pending := acquireLater(request, c, "job", lualock.WithMaxWait(0))
	receive(t, arrived)
	cancel()
	is(t, receive(t, pending).err, context.Canceled)
	proceed()
	ok(t, c.Close())
	equal(t, "acquires", count(p, "acquire"), 1)
	noKeys(t, s)
}

func TestNothingFollowsARelease(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(patience))
	l := acquire(t, c, "job")
	s.Do("SCRIPT", "FLUSH")
	s.Do("SCRIPT", "LOAD", scripts()["release"])
	arrived, proceed := holdBack(t, p, "extend")
	extended, released := make(chan error, 1), make(chan error, 1)
	go func() { extended <- l.Extend(ctx, time.Hour) }()
	receive(t, arrived)
	go func() { released <- l.Release() }()
	is(t, causeOf(t, l.Context()), lualock.ErrReleased)
	proceed()
	ok(t, receive(t, released))
	is(t, receive(t, extended), lualock.ErrReleased)
	equal(t, "extends", count(p, "extend"), 1)
	noKeys(t, s)
}

func TestAFailedReleaseStopsRenewalAndSaysSo(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Second))
	l := acquire(t, c, "job", lualock.WithTTL(3*time.Second))
	p.Refuse()
	is(t, l.Release(), lualock.ErrUnavailable)
	p.Heal()
	is(t, l.Release(), lualock.ErrUnavailable)
	keysGo(t, s)
}

func TestALockGivenUpAsLostIsStillReleased(t *testing.T) {
	s := server(t)
	l := acquire(t, open(t, s.URL()), "job", lualock.WithTTL(time.Second), lualock.WithoutRenewal())
	s.Do("PEXPIRE", "job", 3_600_000)
	is(t, causeOf(t, l.Context()), lualock.ErrLost)
	is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	is(t, l.Release(), lualock.ErrLost)
	noKeys(t, s)
}

func TestAGrantThatArrivesAfterItsLeaseIsNotBelieved(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	p.SetDelay(30 * time.Millisecond)
	_, err := c.TryAcquire(ctx, "job", lualock.WithTTL(20*time.Millisecond))
	is(t, err, lualock.ErrUnavailable)
	mentions(t, err, "too long for a lease of 20ms")
}

func TestAnAcquireWhoseRepliesAreAllLostIsReleased(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Second))
	p.OnCommand(func(cmd []string) redistest.Action {
		if verb(cmd) == "acquire" {
			return redistest.CutAfter
		}
		return redistest.Forward
	})
	_, err := c.TryAcquire(ctx, "job", lualock.WithTTL(time.Hour))
	is(t, err, lualock.ErrUnavailable)
	redistest.Eventually(t, "the clean-up", func() bool { return count(p, "release") > 0 })
	keysGo(t, s)
}

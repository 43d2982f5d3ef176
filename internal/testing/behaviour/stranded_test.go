package behaviour_test

// Ways in which a lock could be left behind with nobody to release it.

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func init() {
	Roles["hold"] = func(url string) error {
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
	s := Server(t)
	holder := Spawn(t, "hold", s.URL())
	Equal(t, "the holder's word", Receive(t, holder.Lines), "holding")
	waiter := AcquireLater(ctx, Open(t, s.URL()), "job")
	OK(t, holder.Process.Kill())
	if left := PTTL(s, "job"); left > 2*time.Second {
		t.Fatalf("the dead holder has %v left", left)
	}
	HeldBy(t, s, Granted(t, waiter))
}

func TestACancelledRequestStillReleases(t *testing.T) {
	s := Server(t)
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	l, err := Open(t, s.URL()).Acquire(request, "job")
	OK(t, err)
	cancel()
	OK(t, l.Context().Err())
	OK(t, l.Release())
	NoKeys(t, s)
}

func TestALostReplyIsMadeGood(t *testing.T) {
	for name, fault := range map[string]redistest.Action{"cut": redistest.CutAfter, "silent": redistest.MuteAfter} {
		t.Run(name, func(t *testing.T) {
			s := Server(t)
			c, p := Proxied(t, s)

			Once(p, "SET", fault)
			l := Acquire(t, c, "job")
			HeldBy(t, s, l)
			OK(t, l.Release())

			Once(p, "acquire", fault)
			l, err := c.TryAcquire(ctx, "job")
			OK(t, err)
			Once(p, "extend", fault)
			OK(t, l.Extend(ctx, time.Minute))
			Once(p, "release", fault)
			OK(t, l.Release())
			NoKeys(t, s)
			Equal(t, "connections", p.Accepted(), 5)
		})
	}
}

func TestAGrantThatTheCallerMissedIsReleased(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	arrived, proceed := HoldBack(t, p, "SET")
	request, cancel := context.WithCancel(ctx)
	pending := AcquireLater(request, c, "job")
	Receive(t, arrived)
	cancel()
	Is(t, Receive(t, pending).Err, context.Canceled)
	proceed()
	OK(t, c.Close())
	Equal(t, "releases", Count(p, "release"), 1)
	NoKeys(t, s)
}

func TestAnAbandonedAcquireIsNotSentAgainAfterNoscript(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	s.Do("SCRIPT", "FLUSH")
	s.Do("SCRIPT", "LOAD", Scripts()["release"])
	arrived, proceed := HoldBack(t, p, "acquire")
	request, cancel := context.WithCancel(ctx)
	pending := AcquireLater(request, c, "job", lualock.WithMaxWait(0))
	Receive(t, arrived)
	cancel()
	Is(t, Receive(t, pending).Err, context.Canceled)
	proceed()
	OK(t, c.Close())
	Equal(t, "acquires", Count(p, "acquire"), 1)
	NoKeys(t, s)
}

func TestNothingFollowsARelease(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	l := Acquire(t, c, "job")
	s.Do("SCRIPT", "FLUSH")
	s.Do("SCRIPT", "LOAD", Scripts()["release"])
	arrived, proceed := HoldBack(t, p, "extend")
	extended, released := make(chan error, 1), make(chan error, 1)
	go func() { extended <- l.Extend(ctx, time.Hour) }()
	Receive(t, arrived)
	go func() { released <- l.Release() }()
	Is(t, CauseOf(t, l.Context()), lualock.ErrReleased)
	proceed()
	OK(t, Receive(t, released))
	Is(t, Receive(t, extended), lualock.ErrReleased)
	Equal(t, "extends", Count(p, "extend"), 1)
	NoKeys(t, s)
}

func TestAFailedReleaseStopsRenewalAndSaysSo(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	l := Acquire(t, c, "job", lualock.WithTTL(3*time.Second))
	p.Refuse()
	Is(t, l.Release(), lualock.ErrUnavailable)
	p.Heal()
	Is(t, l.Release(), lualock.ErrUnavailable)
	KeysGo(t, s)
}

func TestALockGivenUpAsLostIsStillReleased(t *testing.T) {
	s := Server(t)
	l := Acquire(t, Open(t, s.URL()), "job", lualock.WithTTL(time.Second), lualock.WithoutRenewal())
	s.Do("PEXPIRE", "job", 3_600_000)
	Is(t, CauseOf(t, l.Context()), lualock.ErrLost)
	Is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	Is(t, l.Release(), lualock.ErrLost)
	NoKeys(t, s)
}

func TestAGrantThatArrivesAfterItsLeaseIsNotBelieved(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	p.SetDelay(30 * time.Millisecond)
	_, err := c.TryAcquire(ctx, "job", lualock.WithTTL(20*time.Millisecond))
	Is(t, err, lualock.ErrUnavailable)
	Mentions(t, err, "too long for a lease of 20ms")
}

func TestAnAcquireWhoseRepliesAreAllLostIsReleased(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "acquire" {
			return redistest.CutAfter
		}
		return redistest.Forward
	})
	_, err := c.TryAcquire(ctx, "job", lualock.WithTTL(time.Hour))
	Is(t, err, lualock.ErrUnavailable)
	redistest.Eventually(t, "the clean-up", func() bool { return Count(p, "release") > 0 })
	KeysGo(t, s)
}

// This is a limit in the manual. The server keeps no record of a revoked token, so it
// cannot tell the late copy from a first request.
func TestAnAcquireThatIsDelayedAcrossAReconnectTakesARevokedLockBack(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(2*time.Second))
	_, proceed := HoldBack(t, p, "SET")
	l := Acquire(t, c, "job", lualock.WithTTL(time.Hour))
	other := Open(t, s.URL())
	OK(t, other.Revoke(ctx, "job", l.Token()))
	OK(t, Acquire(t, other, "job").Release())
	proceed()
	redistest.Eventually(t, "the late copy", func() bool { return s.Do("GET", "job") == string(l.Token()) })
	OK(t, l.Release())
}

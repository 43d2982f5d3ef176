package behaviour_test

import (
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestAMinimumHoldOutlastsItsHolder(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	l := Acquire(t, c, "job", lualock.WithTTL(time.Second), lualock.WithMinHold(time.Hour))
	if left := PTTL(s, "job"); left < 59*time.Minute {
		t.Fatalf("the first lease is %v", left)
	}
	OK(t, l.Extend(ctx, 24*time.Hour))
	OK(t, l.Release())
	if left := PTTL(s, "job"); left < 59*time.Minute || left > time.Hour {
		t.Fatalf("the release left %v", left)
	}
	_, err := c.TryAcquire(ctx, "job")
	Is(t, err, lualock.ErrHeld)
	Mentions(t, err, "minimum hold")
	_, err = c.Resume(ctx, "job", Inspect(t, c, "job").Holders[0].Token)
	Is(t, err, lualock.ErrLost)
}

func TestAMinimumHoldThatHasPassedKeepsNothing(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	l := Acquire(t, c, "job", lualock.WithMinHold(time.Millisecond))
	p.SetDelay(time.Millisecond)
	OK(t, c.Ping(ctx))
	OK(t, l.Release())
	NoKeys(t, s)
}

func TestARenewalThatArrivesAfterTheReleaseRevivesNothing(t *testing.T) {
	for _, minHold := range []time.Duration{0, time.Minute} {
		t.Run(minHold.String(), func(t *testing.T) {
			s := Server(t)
			c, p := Proxied(t, s)
			l := Acquire(t, c, "job", lualock.WithMinHold(minHold))
			arrived, proceed := HoldBack(t, p, "extend")
			go func() { _ = l.Extend(ctx, time.Hour) }()
			Receive(t, arrived)
			OK(t, l.Release()) // on a new connection, as the old one is silent
			s.Do("CONFIG", "RESETSTAT")
			// The first attempt at the release is still queued behind the renewal. If it ran, it would hide what the renewal did.
			Once(p, "release", redistest.Reply(":0\r\n"))
			extends := Count(p, "extend")
			proceed()
			redistest.Eventually(t, "the late renewal runs", func() bool { return Count(p, "extend") > extends && Ran(s, "evalsha") })
			if left := PTTL(s, "job"); left > minHold {
				t.Fatalf("the key has %v left", left)
			}
		})
	}
}

func TestAMaximumHoldCapsEveryLease(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	capped := Acquire(t, c, "capped", lualock.WithTTL(time.Hour), lualock.WithMaxHold(time.Minute))
	Is(t, capped.Extend(ctx, time.Minute), lualock.ErrInvalid)
	_, err := capped.Detach(ctx, time.Minute)
	Is(t, err, lualock.ErrInvalid)
	OK(t, capped.Extend(ctx, time.Second))
	if left := PTTL(s, "capped"); left > time.Minute {
		t.Fatalf("the first lease is %v", left)
	}

	l := Acquire(t, c, "job", lualock.WithTTL(3*time.Second), lualock.WithMaxHold(4500*time.Millisecond))
	cause := CauseOf(t, l.Context())
	Is(t, cause, lualock.ErrLost)
	Mentions(t, cause, "maximum hold")
	// A renewal of the full TTL would have left 2 s or more.
	if left := PTTL(s, "job"); left > time.Second || Count(p, "extend") < 3 {
		t.Fatalf("%v is left after %d extensions", left, Count(p, "extend"))
	}
}

package lualock_test

import (
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestAMinimumHoldOutlastsItsHolder(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	l := acquire(t, c, "job", lualock.WithTTL(time.Second), lualock.WithMinHold(time.Hour))
	if left := pttl(s, "job"); left < 59*time.Minute {
		t.Fatalf("the first lease is %v", left)
	}
	ok(t, l.Extend(ctx, 24*time.Hour))
	ok(t, l.Release())
	if left := pttl(s, "job"); left < 59*time.Minute || left > time.Hour {
		t.Fatalf("the release left %v", left)
	}
	_, err := c.TryAcquire(ctx, "job")
	is(t, err, lualock.ErrHeld)
	mentions(t, err, "minimum hold")
	_, err = c.Resume(ctx, "job", inspect(t, c, "job").Holders[0].Token)
	is(t, err, lualock.ErrLost)
}

func TestAMinimumHoldThatHasPassedKeepsNothing(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	l := acquire(t, c, "job", lualock.WithMinHold(time.Millisecond))
	p.SetDelay(time.Millisecond)
	ok(t, c.Ping(ctx))
	ok(t, l.Release())
	noKeys(t, s)
}

func TestARenewalThatArrivesAfterTheReleaseRevivesNothing(t *testing.T) {
	for _, minHold := range []time.Duration{0, time.Minute} {
		t.Run(minHold.String(), func(t *testing.T) {
			s := server(t)
			c, p := proxied(t, s)
			l := acquire(t, c, "job", lualock.WithMinHold(minHold))
			arrived, proceed := holdBack(t, p, "extend")
			go func() { _ = l.Extend(ctx, time.Hour) }()
			receive(t, arrived)
			ok(t, l.Release()) // on a new connection, as the old one is silent
			s.Do("CONFIG", "RESETSTAT")
			// The first copy of the release is still behind the renewal, and would hide its effect.
			once(p, "release", redistest.Reply(":0\r\n"))
			extends := count(p, "extend")
			proceed()
			redistest.Eventually(t, "the late renewal runs", func() bool { return count(p, "extend") > extends && ran(s, "evalsha") })
			if left := pttl(s, "job"); left > minHold {
				t.Fatalf("the key has %v left", left)
			}
		})
	}
}

func TestAMaximumHoldCapsEveryLease(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	capped := acquire(t, c, "capped", lualock.WithTTL(time.Hour), lualock.WithMaxHold(time.Minute))
	is(t, capped.Extend(ctx, time.Minute), lualock.ErrInvalid)
	_, err := capped.Detach(ctx, time.Minute)
	is(t, err, lualock.ErrInvalid)
	ok(t, capped.Extend(ctx, time.Second))
	if left := pttl(s, "capped"); left > time.Minute {
		t.Fatalf("the first lease is %v", left)
	}

	l := acquire(t, c, "job", lualock.WithTTL(3*time.Second), lualock.WithMaxHold(4500*time.Millisecond))
	cause := causeOf(t, l.Context())
	is(t, cause, lualock.ErrLost)
	mentions(t, cause, "maximum hold")
	// A renewal of the full TTL would have left 2 s or more.
	if left := pttl(s, "job"); left > time.Second || count(p, "extend") < 3 {
		t.Fatalf("%v is left after %d extensions", left, count(p, "extend"))
	}
}

package behaviour_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

const longAgo = "1700000000000"

func TestALeakedLockIsTakenOnlyOnRequest(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	for _, value := range []string{longAgo, `"` + longAgo + `"`, "f47ac10b-58cc-4372-a567-0e02b2c3d479:" + longAgo, "\xac\xed\x00\x05t\x00\x0d" + longAgo} {
		s.Do("SET", "job", value)
		_, err := c.TryAcquire(ctx, "job")
		Is(t, err, lualock.ErrHeld)
		Mentions(t, err, "2023-11-14T22:13:20Z, and never expires")
		Mentions(t, err, "WithLegacyTakeover")

		l, err := c.TryAcquire(ctx, "job", lualock.WithLegacyTakeover())
		OK(t, err)
		HeldBy(t, s, l)
		OK(t, l.Release())
	}
}

func TestTakeoverLeavesEverythingElseAlone(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	s.Do("SET", "in the future", time.Now().Add(time.Hour).UnixMilli())
	s.Do("SET", "with a TTL", longAgo, "PX", 600_000)
	s.Do("SET", "seconds", "1700000000")
	s.Do("SET", "before 2010", "1000000000000")
	for _, name := range s.Keys() {
		_, err := c.TryAcquire(ctx, name, lualock.WithLegacyTakeover())
		Is(t, err, lualock.ErrHeld)
	}
}

func TestTakeoverWaitsForTheStoredTime(t *testing.T) {
	s := Server(t)
	due := time.Now().Add(time.Second).Truncate(time.Millisecond)
	s.Do("SET", "job", due.UnixMilli())
	Acquire(t, Open(t, s.URL()), "job", lualock.WithLegacyTakeover())
	Equal(t, "taken early", time.Now().Before(due), false)
}

func TestTakeoverComparesTheValueOnceMore(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	s.Do("SET", "job", longAgo)
	arrived, proceed := HoldBack(t, p, "reap")
	pending := AcquireLater(ctx, c, "job", lualock.WithLegacyTakeover(), lualock.WithMaxWait(0))
	Receive(t, arrived)
	fresh := fmt.Sprint(time.Now().Add(time.Hour).UnixMilli())
	s.Do("GETSET", "job", fresh) // as the old code takes it over
	proceed()
	Mentions(t, Receive(t, pending).Err, "never expires")
	Equal(t, "the value", s.Do("GET", "job"), any(fresh))
}

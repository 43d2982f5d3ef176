package lualock_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/lualock/lualock"
)

const longAgo = "1700000000000"

func TestALeakedLockIsTakenOnlyOnRequest(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	for _, value := range []string{longAgo, `"` + longAgo + `"`, "f47ac10b-58cc-4372-a567-0e02b2c3d479:" + longAgo, "\xac\xed\x00\x05t\x00\x0d" + longAgo} {
		s.Do("SET", "job", value)
		_, err := c.TryAcquire(ctx, "job")
		is(t, err, lualock.ErrHeld)
		mentions(t, err, "2023-11-14T22:13:20Z, and never expires")
		mentions(t, err, "WithLegacyTakeover")

		l, err := c.TryAcquire(ctx, "job", lualock.WithLegacyTakeover())
		ok(t, err)
		heldBy(t, s, l)
		ok(t, l.Release())
	}
}

func TestTakeoverLeavesEverythingElseAlone(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	s.Do("SET", "in the future", time.Now().Add(time.Hour).UnixMilli())
	s.Do("SET", "with a TTL", longAgo, "PX", 600_000)
	s.Do("SET", "seconds", "1700000000")
	s.Do("SET", "before 2010", "1000000000000")
	for _, name := range s.Keys() {
		_, err := c.TryAcquire(ctx, name, lualock.WithLegacyTakeover())
		is(t, err, lualock.ErrHeld)
	}
}

func TestTakeoverWaitsForTheStoredTime(t *testing.T) {
	s := server(t)
	due := time.Now().Add(time.Second).Truncate(time.Millisecond)
	s.Do("SET", "job", due.UnixMilli())
	acquire(t, open(t, s.URL()), "job", lualock.WithLegacyTakeover())
	equal(t, "taken early", time.Now().Before(due), false)
}

func TestTakeoverComparesTheValueOnceMore(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(patience))
	s.Do("SET", "job", longAgo)
	arrived, proceed := holdBack(t, p, "reap")
	pending := acquireLater(ctx, c, "job", lualock.WithLegacyTakeover(), lualock.WithMaxWait(0))
	receive(t, arrived)
	fresh := fmt.Sprint(time.Now().Add(time.Hour).UnixMilli())
	s.Do("GETSET", "job", fresh) // as the old code takes it over
	proceed()
	mentions(t, receive(t, pending).err, "never expires")
	equal(t, "the value", s.Do("GET", "job"), any(fresh))
}

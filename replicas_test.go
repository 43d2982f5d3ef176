package lualock_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func isWaitingForReplicas(s *redistest.Server) bool {
	return strings.Contains(s.Do("INFO", "clients").(string), "blocked_clients:1\r")
}

func TestWithMinReplicas(t *testing.T) {
	t.Parallel()
	r := redistest.StartReplicated(t, redistest.TopologyOptions{})
	both, brief := lualock.WithMinReplicas(2), lualock.WithCommandTimeout(time.Second)
	stall := func(t *testing.T) {
		r.Replicas[0].Pause()
		t.Cleanup(r.Replicas[0].Resume)
	}
	run := func(name string, test func(*testing.T)) {
		t.Run(name, test)
		keysGo(t, r.Master)
	}

	run("an unacknowledged grant is released", func(t *testing.T) {
		stall(t)
		_, err := open(t, r.URL(), brief).TryAcquire(ctx, "job", both, lualock.WithTTL(time.Hour))
		is(t, err, lualock.ErrUnavailable)
		mentions(t, err, "of the 2 replicas")
		keysGo(t, r.Master)
	})

	run("a waiter lets others by and gets the lock once the replica is back", func(t *testing.T) {
		stall(t)
		waiter := acquireLater(ctx, open(t, r.URL(), brief), "job", both, lualock.WithTTL(time.Hour))
		redistest.Eventually(t, "the waiter has a grant", func() bool { return len(r.Master.Keys()) > 0 })
		ok(t, acquire(t, open(t, r.URL()), "job").Release())
		equal(t, "grants to the waiter", len(waiter), 0)
		r.Replicas[0].Resume()
		l := granted(t, waiter)
		heldBy(t, r.Replicas[0], l)
		heldBy(t, r.Replicas[1], l)
	})

	run("a hand-off counts only once it is acknowledged", func(t *testing.T) {
		c := open(t, r.URL(), lualock.WithCommandTimeout(time.Hour))
		first := acquire(t, c, "job")
		waiter := enqueue(ctx, t, c, "job", both)
		redistest.Eventually(t, "the waiter listens", func() bool { return inboxesOn(r.Master) == 1 })
		stall(t)
		ok(t, first.Release())
		redistest.Eventually(t, "WAIT blocks", func() bool { return isWaitingForReplicas(r.Master) })
		equal(t, "grants to the waiter", len(waiter), 0)
		r.Replicas[0].Resume()
		heldBy(t, r.Replicas[0], granted(t, waiter))
	})

	run("a stalled replica delays no lock that does not need it", func(t *testing.T) {
		c := open(t, r.URL(), lualock.WithCommandTimeout(time.Hour)) // so WAIT outlasts the test
		stall(t)
		stuck := acquireLater(ctx, c, "stuck", both)
		redistest.Eventually(t, "WAIT blocks", func() bool { return isWaitingForReplicas(r.Master) })
		wholeCycle(t, c, "plain")
		ok(t, acquire(t, c, "one replica", lualock.WithMinReplicas(1)).Release())
		equal(t, "grants that needed the replica", len(stuck), 0)
		r.Replicas[0].Resume()
		ok(t, granted(t, stuck).Release())
	})

	run("an unacknowledged renewal does not count", func(t *testing.T) {
		l := acquire(t, open(t, r.URL(), brief), "job", both, lualock.WithTTL(2*time.Second))
		stall(t)
		is(t, l.Extend(ctx, time.Hour), lualock.ErrUnavailable)
		cause := causeOf(t, l.Context())
		is(t, cause, lualock.ErrLost)
		mentions(t, cause, "of the 2 replicas")
	})

	run("a grant that is sent again still waits", func(t *testing.T) {
		c, p := proxied(t, r.Master, brief)
		stall(t)
		once(p, "WAIT", redistest.CutBefore)
		_, err := c.TryAcquire(ctx, "job", both, lualock.WithTTL(time.Hour))
		is(t, err, lualock.ErrUnavailable)
		mentions(t, err, "of the 2 replicas")
		equal(t, "acquires sent", count(p, "acquire"), 2)
		keysGo(t, r.Master)
	})

	run("a denied WAIT is named, and the grant released", func(t *testing.T) {
		c := open(t, user(r.Master, "~* allchannels +@all -wait"))
		_, err := c.Acquire(within(t, patience), "job", both, lualock.WithTTL(time.Hour))
		is(t, err, errors.ErrUnsupported)
		mentions(t, err, "WAIT")
		keysGo(t, r.Master)
		wholeCycle(t, c, "job")
	})
}

func TestAServerWithoutWAITSaysSo(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{Args: []string{"--rename-command", "WAIT", ""}})
	_, err := open(t, s.URL()).Acquire(within(t, patience), "job", lualock.WithMinReplicas(1), lualock.WithTTL(time.Hour))
	is(t, err, errors.ErrUnsupported)
	mentions(t, err, "refuses WAIT")
	keysGo(t, s)
}

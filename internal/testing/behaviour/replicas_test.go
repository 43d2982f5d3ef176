package behaviour_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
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
		KeysGo(t, r.Master)
	}

	run("an unacknowledged grant is released", func(t *testing.T) {
		stall(t)
		_, err := Open(t, r.URL(), brief).TryAcquire(ctx, "job", both, lualock.WithTTL(time.Hour))
		Is(t, err, lualock.ErrUnavailable)
		Mentions(t, err, "of the 2 replicas")
		KeysGo(t, r.Master)
	})

	run("a waiter lets others by and gets the lock once the replica is back", func(t *testing.T) {
		stall(t)
		waiter := AcquireLater(ctx, Open(t, r.URL(), brief), "job", both, lualock.WithTTL(time.Hour))
		redistest.Eventually(t, "the waiter has a grant", func() bool { return len(r.Master.Keys()) > 0 })
		OK(t, Acquire(t, Open(t, r.URL()), "job").Release())
		Equal(t, "grants to the waiter", len(waiter), 0)
		r.Replicas[0].Resume()
		l := Granted(t, waiter)
		HeldBy(t, r.Replicas[0], l)
		HeldBy(t, r.Replicas[1], l)
	})

	run("a hand-off counts only once it is acknowledged", func(t *testing.T) {
		c := Open(t, r.URL(), lualock.WithCommandTimeout(time.Hour))
		first := Acquire(t, c, "job")
		waiter := Enqueue(ctx, t, c, "job", both)
		redistest.Eventually(t, "the waiter listens", func() bool { return inboxesOn(r.Master) == 1 })
		stall(t)
		OK(t, first.Release())
		redistest.Eventually(t, "WAIT blocks", func() bool { return isWaitingForReplicas(r.Master) })
		Equal(t, "grants to the waiter", len(waiter), 0)
		r.Replicas[0].Resume()
		HeldBy(t, r.Replicas[0], Granted(t, waiter))
	})

	run("a stalled replica delays no lock that does not need it", func(t *testing.T) {
		c := Open(t, r.URL(), lualock.WithCommandTimeout(time.Hour)) // so WAIT outlasts the test
		stall(t)
		stuck := AcquireLater(ctx, c, "stuck", both)
		redistest.Eventually(t, "WAIT blocks", func() bool { return isWaitingForReplicas(r.Master) })
		wholeCycle(t, c, "plain")
		OK(t, Acquire(t, c, "one replica", lualock.WithMinReplicas(1)).Release())
		Equal(t, "grants that needed the replica", len(stuck), 0)
		r.Replicas[0].Resume()
		OK(t, Granted(t, stuck).Release())
	})

	run("an unacknowledged renewal does not count", func(t *testing.T) {
		l := Acquire(t, Open(t, r.URL(), brief), "job", both, lualock.WithTTL(2*time.Second))
		stall(t)
		Is(t, l.Extend(ctx, time.Hour), lualock.ErrUnavailable)
		cause := CauseOf(t, l.Context())
		Is(t, cause, lualock.ErrLost)
		Mentions(t, cause, "of the 2 replicas")
	})

	run("a grant that is sent again still waits", func(t *testing.T) {
		c, p := Proxied(t, r.Master, brief)
		stall(t)
		Once(p, "WAIT", redistest.CutBefore)
		_, err := c.TryAcquire(ctx, "job", both, lualock.WithTTL(time.Hour))
		Is(t, err, lualock.ErrUnavailable)
		Mentions(t, err, "of the 2 replicas")
		Equal(t, "acquires sent", Count(p, "acquire"), 2)
		KeysGo(t, r.Master)
	})

	run("a denied WAIT is named, and the grant released", func(t *testing.T) {
		c := Open(t, user(r.Master, "~* allchannels +@all -wait"))
		_, err := c.Acquire(Within(t, Patience), "job", both, lualock.WithTTL(time.Hour))
		Is(t, err, errors.ErrUnsupported)
		Mentions(t, err, "WAIT")
		KeysGo(t, r.Master)
		wholeCycle(t, c, "job")
	})
}

func TestAServerWithoutWAITSaysSo(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{Args: []string{"--rename-command", "WAIT", ""}})
	_, err := Open(t, s.URL()).Acquire(Within(t, Patience), "job", lualock.WithMinReplicas(1), lualock.WithTTL(time.Hour))
	Is(t, err, errors.ErrUnsupported)
	Mentions(t, err, "refuses WAIT")
	KeysGo(t, s)
}

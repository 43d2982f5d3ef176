package behaviour_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func sentinelURL(addrs ...string) string {
	return "redis+sentinel://" + strings.Join(addrs, ",") + "/" + redistest.Service
}

// locksOn reports whether the client's next lock lands on s.
func locksOn(t *testing.T, c *lualock.Client, s *redistest.Server) bool {
	t.Helper()
	l := Acquire(t, c, "probe", lualock.WithTTL(2*time.Second))
	defer func() { _ = l.Release() }() // it is lost if the client moves meanwhile
	return s.Do("GET", "probe") == string(l.Token())
}

// staleSentinel is a Sentinel that has missed every failover, and names master.
func staleSentinel(t *testing.T, sentinel, master *redistest.Server) *redistest.Proxy {
	pair := func(a, b string) redistest.Action {
		return redistest.Reply(fmt.Sprintf("*2\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(a), a, len(b), b))
	}
	host, port, err := net.SplitHostPort(master.Addr)
	OK(t, err)
	p := redistest.NewProxy(t, sentinel.Addr)
	p.OnCommand(func(cmd []string) redistest.Action {
		switch {
		case cmd[0] != "SENTINEL":
			return redistest.Forward
		case cmd[1] == "MASTER":
			return pair("config-epoch", "0")
		default:
			return pair(host, port)
		}
	})
	return p
}

func TestSentinelFailovers(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t, redistest.TopologyOptions{})
	awaitCopies := func(t *testing.T, key string) {
		redistest.Eventually(t, "both replicas have the lock", func() bool { return holdersOf(s.Servers, key) == 3 })
	}
	run := func(name string, test func(*testing.T)) {
		s.Settle()
		t.Run(name, test)
	}

	run("the switch is followed while the old master still takes writes", func(t *testing.T) {
		c, old := Open(t, s.URL()), s.Master()
		l := Acquire(t, c, "held", lualock.WithTTL(time.Minute))
		waiter := Enqueue(ctx, t, c, "held")
		redistest.Eventually(t, "the waiter listens", func() bool { return inboxesOn(old) == 1 })
		awaitCopies(t, "held")

		s.Failover()
		master := s.Master()
		redistest.Eventually(t, "the client has moved", func() bool { return locksOn(t, c, master) })
		redistest.Eventually(t, "the waiter listens again", func() bool { return inboxesOn(master) == 1 && inboxesOn(old) == 0 })
		old.Do("SET", "still writable", "", "PX", 1)

		OK(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		HeldBy(t, master, Granted(t, waiter))
		HeldBy(t, old, l)
	})

	run("a stale Sentinel is outvoted by a higher epoch", func(t *testing.T) {
		impostor := redistest.Get(t)
		stale, fresh := staleSentinel(t, s.Sentinels[0], impostor), redistest.NewProxy(t, s.Sentinels[1].Addr)
		fresh.Refuse()
		c := Open(t, sentinelURL(stale.Addr, fresh.Addr))
		Equal(t, "the only Sentinel is believed", locksOn(t, c, impostor), true)
		fresh.Heal()
		redistest.Eventually(t, "the client has moved", func() bool { return locksOn(t, c, s.Master()) })

		// Now let only the stale Sentinel answer. The client asks it for the master before each SUBSCRIBE.
		fresh.Refuse()
		stale.Cut()
		before := Count(stale, "SUBSCRIBE")
		redistest.Eventually(t, "the stale Sentinel has answered again", func() bool { return Count(stale, "SUBSCRIBE") > before })
		Equal(t, "the client stayed", locksOn(t, c, s.Master()), true)
	})

	run("holders and waiters outlive the master and a Sentinel", func(t *testing.T) {
		c, old := Open(t, s.URL()), s.Master()
		l := Acquire(t, c, "held", lualock.WithMinReplicas(1), lualock.WithTTL(time.Minute))
		waiter := Enqueue(ctx, t, c, "held")
		awaitCopies(t, "held")
		s.Sentinels[0].Kill()
		defer s.Sentinels[0].Restart()
		old.Kill()
		defer old.Restart()

		newcomer := Acquire(t, Open(t, s.URL()), "new")
		HeldBy(t, s.Master(), newcomer)
		redistest.Eventually(t, "the waiter listens again", func() bool { return inboxesOn(s.Master()) > 0 })
		HeldBy(t, s.Master(), l)
		// The other replica may take some time to follow the new master.
		extendEventually(t, l)
		OK(t, l.Release())
		HeldBy(t, s.Master(), Granted(t, waiter))
	})

	run("a paused master is left behind", func(t *testing.T) {
		c, old := Open(t, s.URL()), s.Master()
		l := Acquire(t, c, "held", lualock.WithMinReplicas(2), lualock.WithTTL(time.Minute))
		old.Pause()
		defer old.Resume()
		newcomer := Acquire(t, c, "new")
		HeldBy(t, s.Master(), newcomer)
		OK(t, l.Release())
	})
}

func TestSentinelsThatRefuseOrDoNotAnswer(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t, redistest.TopologyOptions{SentinelPassword: "watchword"})
	const login = "?sentinel_password=watchword"

	for name, c := range map[string]struct{ url, want string }{
		"an unknown service": {s.URL() + "-typo" + login, "No such master"},
		"a wrong password":   {s.URL() + "?sentinel_password=guess", "WRONGPASS"},
		"no password":        {s.URL(), "sentinel_password"},
	} {
		t.Run(name+" fails at once", func(t *testing.T) {
			_, err := Open(t, c.url, lualock.WithCommandTimeout(time.Hour)).Acquire(Within(t, Patience), "job")
			Is(t, err)
			Mentions(t, err, c.want)
			Equal(t, "the error shows a password", strings.Contains(err.Error(), "guess") || strings.Contains(err.Error(), "watchword"), false)
		})
	}

	t.Run("a redis:// URL at a Sentinel's port names the right scheme", func(t *testing.T) {
		c := Open(t, "redis://:watchword@"+s.Sentinels[0].Addr)
		_, err := c.Acquire(Within(t, Patience), "job")
		Is(t, err)
		Mentions(t, err, "redis+sentinel://")
		_, err = c.Inspect(ctx, "job")
		Mentions(t, err, "redis+sentinel://")
	})

	t.Run("the database is selected on the master alone", func(t *testing.T) {
		Acquire(t, Open(t, s.URL()+"/3"+login), "job")
		Equal(t, "database 3 has the key", strings.Contains(s.Master().Do("INFO", "keyspace").(string), "db3:keys=1"), true)
	})

	t.Run("any one Sentinel is enough", func(t *testing.T) {
		for i := range s.Sentinels {
			dead, silent := redistest.NewProxy(t, s.Sentinels[(i+1)%3].Addr), redistest.NewProxy(t, s.Sentinels[(i+2)%3].Addr)
			dead.Refuse()
			silent.Blackhole()
			addrs := slices.Insert([]string{silent.Addr, dead.Addr}, i, s.Sentinels[i].Addr)
			c := Open(t, sentinelURL(addrs...)+login, lualock.WithCommandTimeout(time.Hour))
			Equal(t, "the lock is on the master", locksOn(t, c, s.Master()), true)
		}
	})

	t.Run("only a new client needs a Sentinel", func(t *testing.T) {
		p := redistest.NewProxy(t, s.Sentinels[0].Addr)
		c := Open(t, sentinelURL(p.Addr)+login)
		OK(t, c.Ping(ctx))
		p.Refuse()
		p.Cut()
		wholeCycle(t, c, "job")

		late := Open(t, sentinelURL(p.Addr)+login)
		Is(t, late.Ping(ctx), lualock.ErrUnavailable)
		waiter := AcquireLater(ctx, late, "job")
		p.Heal()
		HeldBy(t, s.Master(), Granted(t, waiter))
	})
}

package behaviour_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func awaitStats(t *testing.T, c *lualock.Client, what string, holds func(lualock.Stats) bool) {
	t.Helper()
	redistest.Eventually(t, what, func() bool { return holds(c.Stats()) })
}

func TestStatsCountHoldsAndWaitsHoweverTheyEnd(t *testing.T) {
	s := Server(t)
	c, proxy := Proxied(t, s)
	Equal(t, "a new client", c.Stats(), lualock.Stats{})
	Equal(t, "connections that Stats opened", proxy.Accepted(), 0)

	first, lost, detached := Acquire(t, c, "job"), Acquire(t, c, "lost"), Acquire(t, c, "detached")
	crowd, cancel := context.WithCancel(ctx)
	defer cancel()
	next := Enqueue(ctx, t, c, "job")
	const many = 1100 // so that some line up in the client
	var others []<-chan Acquired
	for range many {
		others = append(others, AcquireLater(crowd, c, "job"))
	}
	awaitStats(t, c, "all wait", func(s lualock.Stats) bool { return s.Held == 3 && s.Waiting == many+1 })
	cancel()
	for _, other := range others {
		Is(t, Receive(t, other).Err, context.Canceled)
	}
	Equal(t, "waiting", c.Stats().Waiting, 1)

	s.Do("DEL", "lost")
	Is(t, lost.Extend(ctx, time.Minute), lualock.ErrLost)
	_, err := detached.Detach(ctx, time.Minute)
	OK(t, err)
	OK(t, first.Release())
	Granted(t, next)
	Equal(t, "in the end", c.Stats(), lualock.Stats{Held: 1})
}

func TestStatsFollowAnOutageAndItsEnd(t *testing.T) {
	for name, outage := range map[string]func(*redistest.Proxy){"refused": (*redistest.Proxy).Refuse, "silent": (*redistest.Proxy).Blackhole} {
		t.Run(name, func(t *testing.T) {
			c, proxy := Proxied(t, Server(t))
			OK(t, c.Ping(ctx))
			outage(proxy)
			pending := AcquireLater(ctx, c, "job")
			awaitStats(t, c, "the outage shows", func(s lualock.Stats) bool { return s.Unreachable && s.Waiting == 1 })
			proxy.Heal()
			Granted(t, pending)
			Equal(t, "afterwards", c.Stats(), lualock.Stats{Held: 1})
		})
	}
}

func TestAnIdleConnectionThatIsClosedIsNoOutage(t *testing.T) {
	s := Server(t)
	c, proxy := Proxied(t, s)
	OK(t, c.Ping(ctx))
	proxy.Cut()
	// The next call is held back on a new connection, so the client has seen the old one end, and nothing since.
	arrived, proceed := HoldBack(t, proxy, "SET")
	pending := AcquireLater(ctx, c, "job")
	Receive(t, arrived)
	unreachable := c.Stats().Unreachable
	proceed()
	Granted(t, pending)
	Equal(t, "unreachable", unreachable, false)
}

func TestOneFailedPingShowsThatNoServerIsInReach(t *testing.T) {
	s := Server(t)
	a, b, c := redistest.NewProxy(t, s.Addr), redistest.NewProxy(t, s.Addr), redistest.NewProxy(t, s.Addr)
	a.Refuse()
	b.Refuse()
	for _, url := range []string{a.URL(), a.URL() + "," + b.Addr, "redis+sentinel://" + a.Addr + "/locks"} {
		client := Open(t, url)
		Is(t, client.Ping(ctx), lualock.ErrUnavailable)
		Equal(t, url+" is unreachable", client.Stats().Unreachable, true)
	}

	quorum, err := lualock.OpenQuorum([]string{a.URL(), b.URL(), c.URL()}, Quiet)
	OK(t, err)
	defer quorum.Close()
	Is(t, quorum.Ping(ctx), lualock.ErrUnavailable)
	Equal(t, "two of three are unreachable", quorum.Stats().Unreachable, true)
	b.Heal()
	redistest.Eventually(t, "a majority answers", func() bool { return quorum.Ping(ctx) == nil })
	Equal(t, "one of three is unreachable", quorum.Stats().Unreachable, false)
}

func TestAnAnswerOnAnOldConnectionOutweighsAnEarlierFailureOfANewOne(t *testing.T) {
	var refusing atomic.Bool
	c := Open(t, Server(t).URL(), lualock.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		if refusing.Load() {
			return nil, fmt.Errorf("no more connections: %w", errors.ErrUnsupported) // a final fault, so that nothing dials again
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}))
	OK(t, c.Ping(ctx))
	refusing.Store(true)
	_, err := c.TryAcquire(ctx, "job", lualock.WithMinReplicas(1)) // which needs a connection of its own
	Mentions(t, err, "no more connections")
	OK(t, c.Ping(ctx))
	Equal(t, "unreachable", c.Stats().Unreachable, false)
}

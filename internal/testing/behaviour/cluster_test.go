package behaviour_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// onEveryMaster has a name in each third of the slots.
var onEveryMaster = []string{"b", "c", "a"}

// dialLog counts a client's connections by address.
type dialLog struct {
	mu     sync.Mutex
	byAddr map[string]int
}

func (d *dialLog) option() lualock.ClientOption {
	d.byAddr = map[string]int{}
	return lualock.WithDialOptions(redis.DialContextFunc(func(ctx context.Context, network, addr string) (net.Conn, error) {
		d.mu.Lock()
		d.byAddr[addr]++
		d.mu.Unlock()
		return new(net.Dialer).DialContext(ctx, network, addr)
	}))
}

func (d *dialLog) to(s *redistest.Server) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byAddr[s.Addr]
}

func TestSeveralHostsThatAreNoClusterAreRefused(t *testing.T) {
	first, second := Server(t), redistest.Get(t)
	_, err := Open(t, first.URL()+","+second.Addr).Acquire(Within(t, Patience), "job")
	Is(t, err, errors.ErrUnsupported)
	Mentions(t, err, "one Cluster")
	Equal(t, "a lock was tried", Ran(first, "set") || Ran(second, "set"), false)
}

func TestClusterRouting(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	seed := cluster.Servers[0]

	t.Run("one connection a node carries every call", func(t *testing.T) {
		var dials dialLog
		c := Open(t, seed.URL(), dials.option(), lualock.WithCommandTimeout(time.Hour))
		names := Numbered("job", 300)
		OK(t, InParallel(len(names), func(i int) error {
			return c.Do(ctx, names[i], func(ctx context.Context, l *lualock.Lock) error { return l.Extend(ctx, time.Minute) })
		}))
		for _, master := range cluster.Masters() {
			Equal(t, "connections to "+master.Addr, dials.to(master), 1)
		}
	})

	t.Run("a group spans the masters", func(t *testing.T) {
		g, err := Open(t, cluster.URL()).AcquireAll(ctx, onEveryMaster)
		OK(t, err)
		for i, name := range onEveryMaster {
			HeldBy(t, cluster.Servers[i], g.Lock(name))
		}
		OK(t, g.Release())
		Equal(t, "keys left", len(cluster.Keys()), 0)
	})

	t.Run("any node will do as a seed, and a dead or silent one is passed over", func(t *testing.T) {
		dead, silent := redistest.NewProxy(t, seed.Addr), redistest.NewProxy(t, seed.Addr)
		dead.Refuse()
		silent.Blackhole()
		replica := cluster.ReplicaOf(seed)
		for _, url := range []string{replica.URL(), dead.URL() + "," + seed.Addr, silent.URL() + "," + replica.Addr} {
			c := Open(t, url, lualock.WithCommandTimeout(time.Hour))
			for _, name := range onEveryMaster {
				OK(t, Acquire(t, c, name).Release())
			}
		}
	})

	t.Run("redirects are enough for a user who may not list the slots", func(t *testing.T) {
		for _, s := range cluster.Servers {
			user(s, "~* allchannels +@all -cluster")
		}
		c := Open(t, "redis://app:hunter2@"+seed.Addr)
		for _, name := range onEveryMaster {
			wholeCycle(t, c, name)
		}
	})

	t.Run("a name with a hash tag has a queue and a fence", func(t *testing.T) {
		c := Open(t, cluster.URL())
		l := Acquire(t, c, "{tenant}:job", lualock.WithFence())
		waiter := Enqueue(ctx, t, c, l.Name(), lualock.WithFence())
		OK(t, l.Release())
		Equal(t, "the fence rose", fenceOf(t, Granted(t, waiter)) > fenceOf(t, l), true)
	})

	t.Run("a name whose braces form no tag is polled for and has no fence", func(t *testing.T) {
		c := Open(t, cluster.URL())
		for _, name := range []string{"a{}b", "a{b", "}{"} {
			wholeCycle(t, c, name)
			_, err := c.Acquire(Within(t, Patience), name, lualock.WithFence())
			Is(t, err, errors.ErrUnsupported)
			Mentions(t, err, "hash tag")
			Equal(t, "holders", len(Inspect(t, c, name).Holders), 0)
		}
	})

	t.Run("a pool cannot follow a redirect, and says so", func(t *testing.T) {
		c, err := lualock.New(&redis.Pool{Dial: func() (redis.Conn, error) { return redis.Dial("tcp", seed.Addr) }}, Quiet)
		OK(t, err)
		defer c.Close()
		OK(t, Acquire(t, c, onEveryMaster[0]).Release())
		_, err = c.Acquire(Within(t, Patience), onEveryMaster[1])
		Is(t, err, errors.ErrUnsupported)
		Mentions(t, err, "Cluster")
	})

	t.Run("a Cluster that is down is waited for", func(t *testing.T) {
		c, name := Open(t, cluster.URL(), lualock.WithCommandTimeout(time.Second)), onEveryMaster[0]
		l := Acquire(t, c, name)
		seed.Do("CLUSTER", "DELSLOTS", 0)
		redistest.Eventually(t, "the node refuses", func() bool {
			_, err := seed.Try("GET", name)
			return err != nil
		})
		waiter := AcquireLater(ctx, c, name)
		err := l.Extend(ctx, time.Minute)
		seed.Do("CLUSTER", "ADDSLOTS", 0)
		Is(t, err, lualock.ErrUnavailable)
		Mentions(t, err, "CLUSTERDOWN")
		extendEventually(t, l)
		OK(t, l.Release())
		HeldBy(t, seed, Granted(t, waiter))
	})
}

func TestClusterFailovers(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	// Each case has a master of its own, since the others vote on one master only every few seconds.
	run := func(what, name string, fail func(master *redistest.Server) (repair func())) {
		cluster.Settle()
		t.Run(what, func(t *testing.T) {
			master := cluster.MasterOf(name)
			heir := cluster.ReplicaOf(master)
			// This client's URL names only the master that will fail, and no redirect tells it of another node before then.
			c := Open(t, master.URL())
			l := Acquire(t, c, name, lualock.WithMinReplicas(1), lualock.WithTTL(time.Minute))
			waiter := Enqueue(ctx, t, c, name)
			defer fail(master)()

			HeldBy(t, heir, Acquire(t, c, "{"+name+"}new"))
			HeldBy(t, heir, l)
			redistest.Eventually(t, "the waiter listens on a master", func() bool { return inboxesOn(cluster.Masters()...) == 1 })
			OK(t, l.Release())
			next := Granted(t, waiter)
			HeldBy(t, heir, next)
			OK(t, errors.Join(next.Extend(ctx, time.Minute), next.Release()))
		})
	}
	run("holders and waiters outlive a planned failover", onEveryMaster[0], func(master *redistest.Server) func() {
		cluster.Failover(master)
		return func() {}
	})
	run("holders and waiters outlive the death of their only seed", onEveryMaster[1], func(master *redistest.Server) func() {
		master.Kill()
		return master.Restart
	})
	run("holders and waiters leave a paused master", onEveryMaster[2], func(master *redistest.Server) func() {
		master.Pause()
		return master.Resume
	})
}

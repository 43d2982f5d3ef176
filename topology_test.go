package lualock_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/redistest"
)

// deployment is a topology as the behaviours see it.
type deployment struct {
	urls    []string            // more than one make a quorum
	servers []*redistest.Server // all that hold data, replicas too
	tls     *tls.Config
	options []lualock.ClientOption
}

var deployments = map[string]func(*testing.T, redistest.TopologyOptions) deployment{
	"one server": func(t *testing.T, o redistest.TopologyOptions) deployment {
		s := redistest.Start(t, redistest.Options{TLS: o.TLS})
		url := s.URL()
		if o.TLS {
			url = "rediss://" + s.TLSAddr
		}
		return deployment{urls: []string{url}, servers: []*redistest.Server{s}, tls: s.TLSConfig()}
	},
	"replicas": func(t *testing.T, o redistest.TopologyOptions) deployment {
		r := redistest.StartReplicated(t, o)
		return deployment{[]string{r.URL()}, append(r.Replicas, r.Master), r.TLSConfig(),
			[]lualock.ClientOption{lualock.WithDefaults(lualock.WithMinReplicas(2))}}
	},
	"sentinel": func(t *testing.T, o redistest.TopologyOptions) deployment {
		s := redistest.StartSentinel(t, o)
		url := s.URL()
		switch {
		case o.SentinelPassword == "":
		case strings.HasPrefix(s.Master().Version(), "6.0"): // its Sentinels have no users
			url += "?sentinel_password=" + o.SentinelPassword
		default:
			for _, sentinel := range s.Sentinels {
				sentinel.Do("ACL", "SETUSER", "watcher", "on", ">lookout", "&+switch-master",
					"+subscribe", "+sentinel|master", "+sentinel|get-master-addr-by-name")
			}
			url += "?sentinel_username=watcher&sentinel_password=lookout"
		}
		return deployment{urls: []string{url}, servers: s.Servers, tls: s.TLSConfig()}
	},
	"cluster": func(t *testing.T, o redistest.TopologyOptions) deployment {
		c := redistest.StartCluster(t, o)
		return deployment{urls: []string{c.URL()}, servers: c.Servers, tls: c.TLSConfig()}
	},
	"quorum": func(t *testing.T, o redistest.TopologyOptions) deployment {
		q := redistest.StartIndependent(t, o)
		return deployment{urls: q.URLs(), servers: q.Servers, tls: q.TLSConfig()}
	},
}

func (d deployment) isQuorum() bool { return len(d.urls) > 1 }

func (d deployment) open(t *testing.T, opts ...lualock.ClientOption) *lualock.Client {
	t.Helper()
	opts = slices.Concat(d.options, opts)
	if !d.isQuorum() {
		return open(t, d.urls[0], opts...)
	}
	c, err := lualock.OpenQuorum(d.urls, append(opts, quiet)...)
	ok(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// refuses checks that a quorum turns the option down, and reports whether d is one.
func (d deployment) refuses(t *testing.T, c *lualock.Client, opt lualock.Option) bool {
	t.Helper()
	if d.isQuorum() {
		_, err := c.TryAcquire(ctx, "job", opt)
		is(t, err, errors.ErrUnsupported)
	}
	return d.isQuorum()
}

func loginAs(user, password string) lualock.ClientOption {
	return lualock.WithCredentials(func(context.Context) (string, string, error) { return user, password, nil })
}

// locksGo waits until no server has any key but a fence, which lasts a minute.
func locksGo(t *testing.T, servers []*redistest.Server) {
	t.Helper()
	for _, s := range servers {
		redistest.Eventually(t, "only fences are left on "+s.Addr, func() bool {
			return !slices.ContainsFunc(s.Keys(), func(key string) bool { return !strings.Contains(key, ":lualock:fence") })
		})
	}
}

func TestEveryTopologyBehavesAlike(t *testing.T) {
	t.Parallel()
	for name, start := range deployments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			behave(t, start(t, redistest.TopologyOptions{}))
		})
		t.Run(name+" with TLS and a user", func(t *testing.T) {
			t.Parallel()
			d := start(t, redistest.TopologyOptions{TLS: true, SentinelPassword: "watchword"})
			for _, s := range d.servers {
				user(s, "~* &lualock:* +@all -@dangerous +cluster|slots")
				s.Do("ACL", "SETUSER", "default", "off")
			}
			d.options = append(d.options, lualock.WithDialOptions(redis.DialTLSConfig(d.tls)), loginAs("app", "hunter2"))
			behave(t, d)

			// Acquire would wait out a fault that it took for a passing one.
			_, err := d.open(t, loginAs("app", "wrong")).Acquire(within(t, patience), "job")
			is(t, err)
			mentions(t, err, "WRONGPASS")
			_, err = d.open(t, lualock.WithDialOptions(redis.DialTLSConfig(&tls.Config{}))).Acquire(within(t, patience), "job")
			is(t, err)
			mentions(t, err, "certificate")
		})
	}
}

func behave(t *testing.T, d deployment) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) { behaviour(t, d, d.open(t), d.open(t)) })
		locksGo(t, d.servers)
	}
}

// Each behaviour gets two clients of its own, and releases what it takes.
var behaviours = map[string]func(t *testing.T, d deployment, c, rival *lualock.Client){
	"a holder is named and keeps others out": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		ok(t, c.Ping(ctx))
		for _, name := range awkwardNames()[:30] {
			l := acquire(t, c, name, lualock.WithLabel("first"))
			_, err := rival.TryAcquire(ctx, name)
			var held *lualock.HeldError
			if !errors.As(err, &held) {
				t.Fatalf("a second acquire of %.40q: %v", name, err)
			}
			equal(t, "the holder", held.Holder.Token, l.Token())
			equal(t, "the inspected holder", inspect(t, rival, name).Holders[0].Token, l.Token())
			ok(t, l.Release())
		}
	},
	"waiting runs out or ends with the release": func(t *testing.T, _ deployment, c, _ *lualock.Client) {
		wholeCycle(t, c, "job")
	},
	"waiters are served in order": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		if d.isQuorum() {
			t.Skip("a quorum's waiters poll")
		}
		l := acquire(t, c, "job")
		var waiters []<-chan result
		for _, client := range []*lualock.Client{rival, c, rival, c} {
			waiters = append(waiters, enqueue(ctx, t, client, "job"))
		}
		for _, next := range waiters {
			ok(t, l.Release())
			l = granted(t, next)
		}
	},
	"contenders never overlap": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		var inside atomic.Int32
		ok(t, inParallel(24, func(i int) error {
			client := []*lualock.Client{c, rival}[i%2]
			return client.Do(within(t, patience), "job", func(ctx context.Context, l *lualock.Lock) error {
				defer inside.Add(-1)
				if inside.Add(1) > 1 {
					return errors.New("two holders at once")
				}
				return l.Extend(ctx, time.Minute)
			})
		}))
	},
	"a lease is renewed": func(t *testing.T, _ deployment, c, _ *lualock.Client) {
		l := acquire(t, c, "job", lualock.WithTTL(2*time.Second))
		awaitRenewal(t, l)
		ok(t, l.Release())
	},
	"a fixed lease ends before the next holder starts": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		l := acquire(t, c, "job", lualock.WithTTL(300*time.Millisecond), lualock.WithoutRenewal())
		next := acquire(t, rival, "job")
		is(t, context.Cause(l.Context()), lualock.ErrLost)
		is(t, l.Release(), lualock.ErrLost)
		ok(t, next.Release())
	},
	"a revoked holder is told": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		l := acquire(t, c, "job")
		is(t, rival.Revoke(ctx, "job", "another token"), lualock.ErrLost)
		ok(t, rival.Revoke(ctx, "job", l.Token()))
		is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
	},
	"a detached hold is resumed once": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		token, err := acquire(t, c, "job").Detach(ctx, time.Minute)
		ok(t, err)
		l, err := rival.Resume(ctx, "job", token)
		ok(t, err)
		_, err = c.Resume(ctx, "job", token)
		is(t, err, lualock.ErrLost)
		ok(t, l.Release())
	},
	"a group is all or none": func(t *testing.T, _ deployment, c, rival *lualock.Client) {
		names := numbered("part", 9)
		last := acquire(t, rival, names[8])
		_, err := c.AcquireAll(ctx, names, lualock.WithMaxWait(0))
		is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		ok(t, acquire(t, rival, names[0]).Release())
		ok(t, last.Release())
		g, err := c.AcquireAll(within(t, patience), names)
		ok(t, err)
		for _, name := range names {
			equal(t, "the holder", inspect(t, rival, name).Holders[0].Token, g.Lock(name).Token())
		}
		ok(t, g.Release())
	},
	"fences rise": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		if d.refuses(t, c, lualock.WithFence()) {
			return
		}
		first := acquire(t, c, "job", lualock.WithFence())
		next := enqueue(ctx, t, rival, "job", lualock.WithFence())
		ok(t, first.Release())
		equal(t, "the fence rose", fenceOf(t, granted(t, next)) > fenceOf(t, first), true)
	},
	"shares stop at the limit and keep a writer out": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		two := lualock.WithSemaphore(2)
		if d.refuses(t, c, two) && d.refuses(t, c, lualock.WithShared()) {
			return
		}
		first, second := acquire(t, c, "job", two), acquire(t, rival, "job", two)
		_, err := c.TryAcquire(ctx, "job", two)
		is(t, err, lualock.ErrHeld)
		writer := enqueue(ctx, t, rival, "job")
		ok(t, errors.Join(first.Release(), second.Release()))
		ok(t, granted(t, writer).Release())
	},
	"a legacy lock is taken over on request": func(t *testing.T, d deployment, c, _ *lualock.Client) {
		if d.refuses(t, c, lualock.WithLegacyTakeover()) {
			return
		}
		for _, s := range d.servers {
			_, _ = s.Try("SET", "job", time.Now().Add(-time.Hour).UnixMilli()) // only the key's master takes it
		}
		_, err := c.TryAcquire(ctx, "job")
		is(t, err, lualock.ErrHeld)
		ok(t, acquire(t, c, "job", lualock.WithLegacyTakeover()).Release())
	},
	"a grant waits for the replicas that there are": func(t *testing.T, d deployment, c, _ *lualock.Client) {
		one := lualock.WithMinReplicas(1)
		if d.refuses(t, c, one) {
			return
		}
		if len(d.servers) > 1 {
			l := acquire(t, c, "job", one)
			equal(t, "a master and a replica have the key", holdersOf(d.servers, "job") >= 2, true)
			ok(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		}
		_, err := c.TryAcquire(ctx, "job", lualock.WithMinReplicas(3))
		is(t, err, lualock.ErrUnavailable)
		mentions(t, err, "of the 3 replicas")
	},
	"flushed scripts and cut connections go unnoticed": func(t *testing.T, d deployment, c, rival *lualock.Client) {
		l := acquire(t, c, "job")
		waiter := acquireLater(ctx, rival, "job")
		for _, s := range d.servers {
			s.Do("SCRIPT", "FLUSH")
			s.Do("CLIENT", "KILL", "TYPE", "normal")
		}
		ok(t, errors.Join(l.Extend(ctx, time.Minute), l.Release()))
		ok(t, granted(t, waiter).Release())
	},
}

func holdersOf(servers []*redistest.Server, key string) (n int) {
	for _, s := range servers {
		if slices.Contains(s.Keys(), key) {
			n++
		}
	}
	return n
}

// awaitRenewal returns once the lease has grown without the test's help.
func awaitRenewal(t *testing.T, l *lualock.Lock) {
	t.Helper()
	before := l.ValidUntil()
	redistest.Eventually(t, fmt.Sprintf("%q is renewed", l.Name()), func() bool {
		ok(t, context.Cause(l.Context()))
		return l.ValidUntil().After(before)
	})
}

// extendEventually outlasts a failover, which may take more than one command timeout.
func extendEventually(t *testing.T, l *lualock.Lock) {
	t.Helper()
	redistest.Eventually(t, "an extension succeeds", func() bool {
		err := l.Extend(ctx, time.Minute)
		if err != nil {
			is(t, err, lualock.ErrUnavailable)
		}
		return err == nil
	})
}

func inboxesOn(servers ...*redistest.Server) (n int) {
	for _, s := range servers {
		n += len(s.Do("PUBSUB", "CHANNELS", "lualock:*").([]any))
	}
	return n
}

package behaviour_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/acltest"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// deployment is what the checks in behaviours need to know about a topology.
type deployment struct {
	urls    []string            // more than one make a quorum
	servers []*redistest.Server // all that hold data, replicas too
	tls     *tls.Config
	options []lualock.ClientOption
}

var deployments = map[string]func(testing.TB, redistest.TopologyOptions) deployment{
	"one server": func(t testing.TB, o redistest.TopologyOptions) deployment {
		s := redistest.Start(t, redistest.Options{TLS: o.TLS})
		url := s.URL()
		if o.TLS {
			url = "rediss://" + s.TLSAddr
		}
		return deployment{urls: []string{url}, servers: []*redistest.Server{s}, tls: s.TLSConfig()}
	},
	"replicas": func(t testing.TB, o redistest.TopologyOptions) deployment {
		r := redistest.StartReplicated(t, o)
		return deployment{[]string{r.URL()}, append(r.Replicas, r.Master), r.TLSConfig(),
			[]lualock.ClientOption{lualock.WithDefaults(lualock.WithMinReplicas(2))}}
	},
	"sentinel": func(t testing.TB, o redistest.TopologyOptions) deployment {
		s := redistest.StartSentinel(t, o)
		url := s.URL()
		switch {
		case o.SentinelPassword == "":
		case strings.HasPrefix(s.Master().Version(), "6.0"): // its Sentinels have no users
			url += "?sentinel_password=" + o.SentinelPassword
		default:
			for _, sentinel := range s.Sentinels {
				acltest.Allow(t, sentinel, aclPage, "Sentinel's own user")
			}
			url += "?" + acltest.SentinelLogin
		}
		return deployment{urls: []string{url}, servers: s.Servers, tls: s.TLSConfig()}
	},
	"cluster": func(t testing.TB, o redistest.TopologyOptions) deployment {
		c := redistest.StartCluster(t, o)
		return deployment{urls: []string{c.URL()}, servers: c.Servers, tls: c.TLSConfig()}
	},
	"quorum": func(t testing.TB, o redistest.TopologyOptions) deployment {
		q := redistest.StartIndependent(t, o)
		return deployment{urls: q.URLs(), servers: q.Servers, tls: q.TLSConfig()}
	},
}

func (d deployment) isQuorum() bool { return len(d.urls) > 1 }

func (d deployment) open(t testing.TB, opts ...lualock.ClientOption) *lualock.Client {
	t.Helper()
	opts = slices.Concat(d.options, opts)
	if !d.isQuorum() {
		return Open(t, d.urls[0], opts...)
	}
	c, err := lualock.OpenQuorum(d.urls, append(opts, Quiet)...)
	OK(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// refuses checks that a quorum turns the option down, and reports whether d is one.
func (d deployment) refuses(t *testing.T, c *lualock.Client, opt lualock.Option) bool {
	t.Helper()
	if d.isQuorum() {
		_, err := c.TryAcquire(ctx, "job", opt)
		Is(t, err, errors.ErrUnsupported)
	}
	return d.isQuorum()
}

// awaitStragglers waits until every server of a quorum has the token. If a Resume misses a server, that server keeps
// the old token until it expires.
func (d deployment) awaitStragglers(t *testing.T, token lualock.Token) {
	t.Helper()
	redistest.Eventually(t, "the whole quorum has the token", func() bool {
		return !d.isQuorum() || !slices.ContainsFunc(d.servers, func(s *redistest.Server) bool { return s.Do("GET", "job") != string(token) })
	})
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
				user(s, "~* resetchannels &lualock:* +@all -@dangerous +cluster|slots")
				s.Do("ACL", "SETUSER", "default", "off")
			}
			d.options = append(d.options, lualock.WithDialOptions(redis.DialTLSConfig(d.tls)), loginAs("app", "hunter2"))
			behave(t, d)

			// If Acquire took the refused login for a transient fault, it would go on waiting.
			_, err := d.open(t, loginAs("app", "wrong")).Acquire(Within(t, Patience), "job")
			Is(t, err)
			Mentions(t, err, "WRONGPASS")
			_, err = d.open(t, lualock.WithDialOptions(redis.DialTLSConfig(&tls.Config{}))).Acquire(Within(t, Patience), "job")
			Is(t, err)
			Mentions(t, err, "certificate")
		})
	}
}

func behave(t *testing.T, d deployment) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) { behaviour(t, d, d.open(t), d.open(t)) })
		locksGo(t, d.servers)
	}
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
		OK(t, context.Cause(l.Context()))
		return l.ValidUntil().After(before)
	})
}

// extendEventually outlasts a failover, which may take more than one command timeout.
func extendEventually(t *testing.T, l *lualock.Lock) {
	t.Helper()
	redistest.Eventually(t, "an extension succeeds", func() bool {
		err := l.Extend(ctx, time.Minute)
		if err != nil {
			Is(t, err, lualock.ErrUnavailable)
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

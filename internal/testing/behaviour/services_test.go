package behaviour_test

// The services and proxies of docs/hosting.md. twemproxy is real, and the others are imitated.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// startLoneNode starts a Cluster of one node, which has every slot.
func startLoneNode(t *testing.T, args ...string) *redistest.Server {
	t.Helper()
	s := redistest.Start(t, redistest.Options{Args: append([]string{"--cluster-enabled", "yes", "--cluster-config-file", "nodes.conf"}, args...)})
	slots := []any{"ADDSLOTS"}
	for slot := range 16384 {
		slots = append(slots, slot)
	}
	s.Do("CLUSTER", slots...)
	awaitClusterState(t, s, "ok")
	return s
}

func awaitClusterState(t *testing.T, s *redistest.Server, state string) {
	t.Helper()
	redistest.Eventually(t, "the Cluster's state is "+state, func() bool {
		return strings.Contains(s.Do("CLUSTER", "INFO").(string), "cluster_state:"+state)
	})
}

func textsReply(texts ...string) redistest.Action {
	raw := fmt.Sprintf("*%d\r\n", len(texts))
	for _, text := range texts {
		raw += fmt.Sprintf("$%d\r\n%s\r\n", len(text), text)
	}
	return redistest.Reply(raw)
}

func TestTwemproxy(t *testing.T) {
	shards := []*redistest.Server{Server(t), redistest.Get(t)}
	url := "redis://" + redistest.StartTwemproxy(t, shards[0].Addr, shards[1].Addr)

	t.Run("the first calls work, and no outage is logged", func(t *testing.T) {
		var outages atomic.Int32
		c := Open(t, url, logTo(func(line string) {
			if strings.Contains(line, "cannot reach") {
				outages.Add(1)
			}
		}))
		OK(t, c.Ping(ctx))
		wholeCycle(t, c, "job")
		OK(t, c.Close())
		Equal(t, "outages", outages.Load(), 0)
	})

	t.Run("a lock's queue and fence stay on its shard", func(t *testing.T) {
		c, used := Open(t, url), map[*redistest.Server]bool{}
		for _, name := range Numbered("sharded", 8) {
			l := Acquire(t, c, name, lualock.WithFence())
			waiter := Enqueue(ctx, t, c, name, lualock.WithFence())
			for _, s := range shards {
				keys := slices.DeleteFunc(s.Keys(), func(key string) bool { return !strings.Contains(key, name) })
				Equal(t, fmt.Sprint("a shard has all or none of ", keys), len(keys) == 0 || len(keys) == 3, true)
				used[s] = used[s] || len(keys) > 0
			}
			OK(t, l.Release())
			next := Granted(t, waiter)
			Equal(t, "the fence rose", fenceOf(t, next) > fenceOf(t, l), true)
			OK(t, next.Release())
		}
		Equal(t, "both shards were used", used[shards[0]] && used[shards[1]], true)
	})

	t.Run("replicas cannot be asked for", func(t *testing.T) {
		url := "redis://" + redistest.StartTwemproxy(t, redistest.Get(t).Addr) // since a key may be left
		_, err := Open(t, url, lualock.WithCommandTimeout(time.Second)).TryAcquire(ctx, "replicated", lualock.WithMinReplicas(1))
		Is(t, err, lualock.ErrUnavailable)
	})

	// The behaviours take every server for a copy of the same data, so they get one shard.
	d := deployment{urls: []string{"redis://" + redistest.StartTwemproxy(t, shards[0].Addr)}, servers: shards[:1]}
	for name, behaviour := range behaviours {
		if !strings.Contains(name, "replicas") {
			t.Run(name, func(t *testing.T) { behaviour(t, d, d.open(t), d.open(t)) })
			locksGo(t, d.servers)
		}
	}
}

// twemproxy keeps our connection, and answers with a plain ERR in place of its server.
func TestAFaultBehindTwemproxyIsALostReplyOrAnOutage(t *testing.T) {
	s := Server(t)
	LoadScripts(s)
	behind := redistest.NewProxy(t, s.Addr)
	c := Open(t, "redis://"+redistest.StartTwemproxy(t, behind.Addr)+"?cluster=false")

	Once(behind, "SET", redistest.CutAfter)
	l := Acquire(t, c, "job")
	HeldBy(t, s, l)
	Once(behind, "release", redistest.CutAfter)
	OK(t, l.Release())
	Equal(t, "attempts to release", Count(behind, "release"), 2)
	NoKeys(t, s)

	s.Kill()
	_, err := Open(t, "redis://"+redistest.StartTwemproxy(t, s.Addr), lualock.WithCommandTimeout(time.Second)).TryAcquire(ctx, "job")
	Is(t, err, lualock.ErrUnavailable)
}

// Envoy passes CLUSTER SLOTS on, and so names the nodes behind it.
func TestAProxyThatForwardsTheSlotsOfAClusterIsNotBypassed(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	node, name := cluster.Servers[0], onEveryMaster[0]
	p := redistest.NewProxy(t, node.Addr)

	var dials dialLog
	c := Open(t, p.URL()+"?cluster=false", dials.option())
	wholeCycle(t, c, name)
	for _, s := range cluster.Servers {
		Equal(t, "connections past the proxy", dials.to(s), 0)
	}
	// This proxy does not route, so it passes on a redirect that Envoy would follow itself.
	_, err := c.TryAcquire(ctx, onEveryMaster[1])
	Is(t, err, errors.ErrUnsupported)
	Mentions(t, err, "cluster=false")

	wholeCycle(t, Open(t, p.URL(), dials.option()), name)
	Equal(t, "without the parameter, the proxy is bypassed", dials.to(node) > 0, true)
}

// ElastiCache Serverless is one node that has every slot. Its scripts cannot publish to our
// channel, and it allows reads while it is down.
func TestAServerlessClusterServesWaitersThroughAnOutage(t *testing.T) {
	t.Parallel()
	s := startLoneNode(t, "--cluster-allow-reads-when-down", "yes", "--cluster-node-timeout", "500")
	c := Open(t, user(s, "~* allchannels +@all -publish"), lualock.WithCommandTimeout(time.Second))
	wholeCycle(t, c, "job")
	l := Acquire(t, c, "job", lualock.WithTTL(time.Minute))
	queued := Enqueue(ctx, t, c, "job")

	s.Do("CLUSTER", "DELSLOTS", 0)
	awaitClusterState(t, s, "fail")
	newcomer := AcquireLater(ctx, c, "other", lualock.WithFence())
	Is(t, l.Extend(ctx, time.Minute), lualock.ErrUnavailable)
	_, err := c.TryAcquire(ctx, "third", lualock.WithFence())
	Is(t, err, lualock.ErrUnavailable)
	s.Do("CLUSTER", "ADDSLOTS", 0)

	HeldBy(t, s, Granted(t, newcomer))
	OK(t, l.Release())
	HeldBy(t, s, Granted(t, queued))
}

// ElastiCache without cluster mode moves a host name to the new master, and demotes the old one.
func TestAHostNameThatMovesToANewMasterIsFollowed(t *testing.T) {
	t.Parallel()
	r := redistest.StartReplicated(t, redistest.TopologyOptions{})
	var target atomic.Pointer[redistest.Server]
	target.Store(r.Master)
	c := Open(t, "redis://primary.invalid", lualock.WithDialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, target.Load().Addr)
	}))
	l := Acquire(t, c, "job", lualock.WithTTL(time.Minute))
	waiter := Enqueue(ctx, t, c, "job")
	heir := r.Replicas[0]
	redistest.Eventually(t, "the replica has the lock", func() bool { return heir.Do("GET", "job") != nil })

	heir.Do("REPLICAOF", "NO", "ONE")
	host, port, _ := net.SplitHostPort(heir.Addr)
	r.Master.Do("REPLICAOF", host, port)
	target.Store(heir)
	extendEventually(t, l)
	OK(t, l.Release())
	HeldBy(t, heir, Granted(t, waiter))
}

// Heroku's certificates are signed by no known authority, and its URLs say not to check them.
func TestAURLThatAcceptsASelfSignedCertificateWorksAsItStands(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{TLS: true, Args: []string{"--tls-auth-clients", "no", "--requirepass", "hunter2"}})
	url := "rediss://:hunter2@" + s.TLSAddr
	Mentions(t, Open(t, url).Ping(ctx), "certificate")
	wholeCycle(t, Open(t, url+"?ssl_cert_reqs=none"), "job")
}

// Redis Enterprise's discovery service has no epochs and no IDs, and an @ in its names.
func TestSentinelsWithoutEpochsAreFollowedThroughAFailover(t *testing.T) {
	const service = "db1@internal"
	first, second := Server(t), redistest.Get(t)
	var master atomic.Pointer[redistest.Server]
	master.Store(first)
	announcer := redistest.Get(t)
	var addrs []string
	for range 3 {
		p := redistest.NewProxy(t, announcer.Addr)
		p.OnCommand(func(cmd []string) redistest.Action {
			host, port, _ := net.SplitHostPort(master.Load().Addr)
			switch strings.Join(cmd, " ") {
			case "SENTINEL MASTER " + service:
				return textsReply("name", service, "ip", host, "port", port, "flags", "master")
			case "SENTINEL GET-MASTER-ADDR-BY-NAME " + service:
				return textsReply(host, port)
			case "SENTINEL SENTINELS " + service:
				return textsReply()
			}
			return redistest.Forward
		})
		addrs = append(addrs, p.Addr)
	}
	c := Open(t, "redis+sentinel://"+strings.Join(addrs, ",")+"/"+service)
	wholeCycle(t, c, "job")
	Equal(t, "the lock is on the master", locksOn(t, c, first), true)

	master.Store(second)
	announcer.Do("PUBLISH", "+switch-master", service+" has moved")
	redistest.Eventually(t, "the client has moved", func() bool { return locksOn(t, c, second) })
}

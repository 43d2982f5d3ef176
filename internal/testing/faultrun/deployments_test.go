//go:build unix

package faultrun

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// orderlyFailover changes the master and loses nothing: the replica catches up first.
const orderlyFailover = "fail over in good order"

// A deployment is servers, and the faults that can befall them.
type deployment struct {
	urls    []string
	servers []*redistest.Server // all that a client may dial
	data    []*redistest.Server // those that hold keys
	faults  []fault

	// settle waits until the servers agree, and names the masters.
	settle func() string

	// These are set where there are replicas.
	allReplicas int
	masterOf    func(name string) *redistest.Server
	replicasOf  func(master *redistest.Server) []*redistest.Server
	promote     func(master *redistest.Server) // has a replica take over now
}

func startOneServer(t *testing.T) *deployment { return startIndependent(t, 1) }
func startQuorum(t *testing.T) *deployment    { return startIndependent(t, 3) }

func startIndependent(t *testing.T, n int) *deployment {
	d := &deployment{settle: func() string { return "" }}
	for range n {
		s := redistest.Start(t, redistest.Options{})
		d.urls, d.servers, d.data = append(d.urls, s.URL()), append(d.servers, s), append(d.data, s)
	}
	d.faults = []fault{
		{"flush scripts", losesNothing, flushScripts},
		{"pause a server", losesNothing, func(_ *run, random *rand.Rand) {
			s := pick(random, d.data)
			s.Pause()
			linger(random)
			s.Resume()
		}},
		// What it forgets has expired by the time it is back.
		{"restart empty after a TTL", losesNothing, func(_ *run, random *rand.Rand) {
			s := pick(random, d.data)
			s.Kill()
			time.Sleep(longTTL)
			s.Restart()
		}},
		{"restart empty at once", losesAnything, func(_ *run, random *rand.Rand) { pick(random, d.data).Restart() }},
	}
	return d
}

func startSentinel(t *testing.T) *deployment {
	s := redistest.StartSentinel(t, redistest.TopologyOptions{})
	d := &deployment{
		urls: []string{s.URL()}, servers: slices.Concat(s.Servers, s.Sentinels), data: s.Servers, allReplicas: 2,
		settle:   func() string { s.Settle(); return s.Master().Addr },
		masterOf: func(string) *redistest.Server { return s.Master() },
		replicasOf: func(master *redistest.Server) []*redistest.Server {
			return without(s.Servers, master)
		},
		promote: func(master *redistest.Server) {
			if s.Master() == master {
				s.Failover()
			}
		},
	}
	d.faults = append(replicatedFaults(),
		// The old master goes on granting to whoever has not heard.
		fault{"fail over, a Sentinel down", losesUnreplicated, func(_ *run, random *rand.Rand) {
			sentinel := pick(random, s.Sentinels)
			sentinel.Kill()
			s.Failover()
			linger(random)
			sentinel.Restart()
		}})
	return d
}

func startCluster(t *testing.T) *deployment {
	c := redistest.StartCluster(t, redistest.TopologyOptions{})
	d := &deployment{
		urls: []string{c.URL()}, servers: c.Servers, data: c.Servers, allReplicas: 1,
		settle: func() (masters string) {
			c.Settle()
			for _, master := range c.Masters() {
				masters += master.Addr + " "
			}
			return masters
		},
		masterOf: c.MasterOf,
		replicasOf: func(master *redistest.Server) []*redistest.Server {
			return []*redistest.Server{c.ReplicaOf(master)}
		},
		promote: c.Failover,
	}
	d.faults = append(replicatedFaults(),
		fault{orderlyFailover, losesNothing, func(_ *run, random *rand.Rand) {
			c.Failover(c.MasterOf(pick(random, names)))
		}},
		fault{"reshard", losesNothing, func(_ *run, random *rand.Rand) {
			name := pick(random, names)
			m := c.BeginMigration(name, pick(random, without(c.Masters(), c.MasterOf(name))))
			linger(random)
			m.MoveKeys(name) // ahead of its queue and its fence
			linger(random)
			m.Finish()
		}})
	return d
}

func replicatedFaults() []fault {
	return []fault{
		{"flush scripts", losesNothing, flushScripts},
		{"kill a master", losesUnreplicated, func(r *run, random *rand.Rand) {
			master := r.masterOf(pick(random, names))
			replicas := r.replicasOf(master)
			master.Kill()
			awaitDesertion(r.t, master, replicas)
			master.Restart()
		}},
		// It wakes to requests that were sent while it was the master.
		{"pause a master until replaced", losesUnreplicated, func(r *run, random *rand.Rand) {
			master := r.masterOf(pick(random, names))
			replicas := r.replicasOf(master)
			master.Pause()
			awaitDesertion(r.t, master, replicas)
			master.Resume()
		}},
		{"fail over, writes unreplicated", losesUnreplicated, func(r *run, random *rand.Rand) {
			r.failOverWithout(r.t, r.masterOf(pick(random, names)), func() { linger(random) })
		}},
		// Its replicas copy its emptiness.
		{"restart empty at once", losesAnything, func(r *run, random *rand.Rand) {
			r.masterOf(pick(random, names)).Restart()
		}},
	}
}

// failOverWithout replaces master by a replica that lacks what is written during writes.
func (d *deployment) failOverWithout(t *testing.T, master *redistest.Server, writes func()) {
	replicas := d.replicasOf(master)
	// A paused replica would find the writes in its socket. One that cannot log in never gets them.
	user := master.Do("CONFIG", "GET", "masteruser").([]any)[1]
	for _, replica := range replicas {
		replica.Do("CONFIG", "SET", "masteruser", "nobody")
		replica.Do("CLIENT", "KILL", "TYPE", "master")
	}
	writes()
	master.Kill()
	for _, replica := range replicas {
		replica.Do("CONFIG", "SET", "masteruser", user)
	}
	d.promote(master)
	awaitDesertion(t, master, replicas)
	master.Restart()
}

// awaitDesertion waits until no replica would copy the master, were it to come back empty.
func awaitDesertion(t *testing.T, master *redistest.Server, replicas []*redistest.Server) {
	_, port, _ := strings.Cut(master.Addr, ":")
	follows := func(replica *redistest.Server) bool {
		// A Sentinel closes a server's connections as it reconfigures it.
		info, err := replica.Try("INFO", "replication")
		return err != nil || strings.Contains(fmt.Sprint(info), "master_port:"+port+"\r")
	}
	if !await(func() bool { return !slices.ContainsFunc(replicas, follows) }) {
		t.Fatalf("no replica took over from %s", master.Addr)
	}
}

func flushScripts(r *run, random *rand.Rand) {
	for range 10 {
		for _, s := range r.data {
			s.Do("SCRIPT", "FLUSH")
		}
		time.Sleep(between(random, 0, 100*ms))
	}
}

func without(servers []*redistest.Server, one *redistest.Server) []*redistest.Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *redistest.Server) bool { return s == one })
}

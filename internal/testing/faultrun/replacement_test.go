//go:build unix

package faultrun

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// lookAround is a little more than the 10 s after which a client refreshes its list of servers. A client learns of new
// servers only from those that it knows, so the last old server must stay up that long beside a new one.
const lookAround = 12 * time.Second

// A role is a set of servers in which a fresh one, at a new address, can take an old one's place.
//
// An old server is killed and never closed. So it keeps its port, and its proxies
// cannot lead to some other test's server.
type role struct {
	members   func() []*redistest.Server
	holdsKeys bool
	start     func() *redistest.Server
	replace   func(r *run, random *rand.Rand, old, fresh *redistest.Server)
}

func clusterReplacements(c *redistest.Cluster) []fault {
	nodes := role{
		members: func() []*redistest.Server { return c.Servers }, holdsKeys: true, start: c.NewNode,
		replace: func(_ *run, random *rand.Rand, old, fresh *redistest.Server) {
			c.Replace(old, fresh)
			// A node that stays up keeps its connections, so nothing tells a client that it has left.
			if random.IntN(2) == 0 {
				old.Kill()
			}
		},
	}
	aMaster := func(random *rand.Rand) *redistest.Server { return c.MasterOf(pick(random, names)) }
	aReplica := func(random *rand.Rand) *redistest.Server { return c.ReplicaOf(aMaster(random)) }

	// A master is replaced by an orderly failover, so no write is lost.
	ofMaster, ofAll := nodes.replaceOne("replace a master", aMaster), replaceAll(nodes)
	ofMaster.failsOver, ofAll.failsOver = true, true
	return []fault{ofMaster, nodes.replaceOne("replace a replica", aReplica), ofAll}
}

func sentinelReplacements(s *redistest.Sentinel) []fault {
	sentinels := role{
		members: func() []*redistest.Server { return s.Sentinels }, start: s.NewSentinel,
		replace: func(_ *run, _ *rand.Rand, old, fresh *redistest.Server) { s.ReplaceSentinel(old, fresh) },
	}
	servers := role{
		members: func() []*redistest.Server { return s.Servers }, holdsKeys: true, start: s.NewServer,
		replace: func(r *run, _ *rand.Rand, old, fresh *redistest.Server) {
			// The failover comes first. Once fresh has joined there are three replicas,
			// and a worker that waits for two would no longer wait for all.
			if began := now(); s.Master() == old {
				s.Failover()
				r.masters = r.settle()
				r.forgive(losesUnreplicated, began) // what follows has no excuse
			}
			s.ReplaceServer(old, fresh)
		},
	}
	return []fault{
		sentinels.replaceOne("replace a Sentinel", sentinels.anyMember),
		servers.replaceOne("replace a data server", servers.anyMember),
		// The Sentinels go first, so only new ones can tell a worker of the new master.
		replaceAll(sentinels, servers),
	}
}

func (ro role) anyMember(random *rand.Rand) *redistest.Server { return pick(random, ro.members()) }

func (ro role) replaceOne(kind string, choose func(*rand.Rand) *redistest.Server) fault {
	var fresh *redistest.Server
	return fault{
		kind:    kind,
		prepare: func(r *run) { fresh = r.startFresh(ro) },
		apply:   func(r *run, random *rand.Rand) { ro.replace(r, random, choose(random), fresh) },
	}
}

// replaceAll leaves none of the servers that a client was told of. No worker is restarted
// meanwhile, so the progress at the end comes from clients that have found their own way.
func replaceAll(roles ...role) fault {
	return fault{kind: "replace every server", alone: true, lengthy: true, apply: func(r *run, random *rand.Rand) {
		for _, ro := range roles {
			original := slices.Clone(ro.members())
			random.Shuffle(len(original), func(i, j int) { original[i], original[j] = original[j], original[i] })
			last := len(original) - 1
			var firstJoined instant
			for i, old := range original {
				if i == last {
					time.Sleep(firstJoined + lookAround - now())
				}
				ro.replace(r, random, old, r.startFresh(ro))
				if i == 0 {
					firstJoined = now()
				}
			}
		}
		r.noteMembers()
		r.awaitProgress()
	}}
}

// startFresh starts a server, and gives every client a proxy for it before any can hear of it.
func (r *run) startFresh(ro role) *redistest.Server {
	fresh := ro.start()
	if ro.holdsKeys {
		for _, l := range r.ledgers {
			l.addServer(fresh)
		}
	}
	r.operator.network.Add(fresh)
	for _, w := range r.workers {
		w.network.Add(fresh)
	}
	return fresh
}

// noteMembers brings the lists of servers up to date. A worker that is restarted from
// now on gets the present URLs, and one that runs must keep up by itself.
func (r *run) noteMembers() {
	if r.currentMembers == nil {
		return
	}
	r.members = r.currentMembers()
	for _, w := range r.workers {
		w.setURLs(r.urls)
	}
}

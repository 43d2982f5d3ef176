//go:build unix

package faultrun

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func startCluster(t *testing.T) *deployment {
	c := redistest.StartCluster(t, redistest.TopologyOptions{})
	current := func() members { return members{urls: []string{c.URL()}, servers: c.Servers, data: c.Servers} }
	d := &deployment{
		members: current(), currentMembers: current, allReplicas: 1,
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
		// It loses nothing, since the replica catches up first.
		fault{kind: "fail over in good order", failsOver: true, apply: func(_ *run, random *rand.Rand) {
			c.Failover(c.MasterOf(pick(random, names)))
		}},
		fault{kind: "reshard", movesKeys: true, apply: func(_ *run, random *rand.Rand) {
			name := pick(random, names)
			m := c.BeginMigration(name, anotherMaster(c, name, random))
			linger(random)
			m.MoveKeys(name) // ahead of its queue and its fence
			linger(random)
			m.Finish()
		}},
		fault{kind: "slow MIGRATE", movesKeys: true, alone: true, apply: func(r *run, random *rand.Rand) { migrateSlowly(r, c, random) }},
		// No configuration promises to survive this, but the fence must still protect the store.
		fault{kind: "two: reshard, new master fails unreplicated", harm: losesAnything, apply: func(r *run, random *rand.Rand) {
			to := anotherMaster(c, storeName, random)
			r.failOverWithout(t, to, func() { c.BeginMigration(storeName, to).Finish() })
		}},
		fault{kind: "two: pause two masters", apply: func(_ *run, random *rand.Rand) {
			whilePaused(random, without(c.Masters(), c.MasterOf(pick(random, names)))...)
		}})
	d.faults = append(d.faults, clusterReplacements(c)...)
	return d
}

func anotherMaster(c *redistest.Cluster, name string, random *rand.Rand) *redistest.Server {
	return pick(random, without(c.Masters(), c.MasterOf(name)))
}

// migrateSlowly moves a queue of readers with a MIGRATE that stalls for longer than
// their lease. That sets the queue's own clock back. The first reader is cut off, so
// its place is from before the stall, and the places of the others are from after it.
func migrateSlowly(r *run, c *redistest.Cluster, random *rand.Rand) {
	const stall = shortTTL * 11 / 10 // well below the time after which the Cluster fails over
	ctx, queue := context.Background(), protocol.QueueKey(shelfName)
	h := hold{Worker: operatorID, Job: "shelf writer", Limit: 1, TTL: defaultTTL, Asked: now()}
	lock, err := r.operator.client.Acquire(ctx, shelfName, lualock.WithMaxWait(patience))
	must(r.t, err)
	writer := r.history.journal.witness(lock, h)
	field := func(name string) string {
		value, _ := c.MasterOf(shelfName).Try("HGET", queue, name)
		text, _ := value.(string)
		return text
	}

	var first string
	if !await(func() bool {
		first = field("next:")
		return first != "" && field("next:"+first) != ""
	}) {
		r.t.Fatal("no two readers queued")
	}
	worker, err := strconv.Atoi(lualock.Token(first).Label())
	must(r.t, err)
	for _, p := range r.workers[worker].network.Proxies {
		p.Blackhole()
		defer p.Heal()
	}

	m := c.BeginMigration(shelfName, anotherMaster(c, shelfName, random))
	m.StallOnce(stall)
	m.Finish()

	// A reader accepts a hand-off message without asking again only if it has just refreshed its place. Its first
	// refresh after the stall may be a second attempt, which does not count.
	for range workerCount {
		before := field("until")
		if !await(func() bool { return field("until") != before }) {
			r.t.Fatal("no reader refreshed its place")
		}
	}
	writer.stopTrusting()
	_ = writer.noteRelease()
	time.Sleep(shortTTL / 4)
}

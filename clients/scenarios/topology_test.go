//go:build unix

package scenarios

import (
	"testing"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

func (s *scene) startSentinel() (*redistest.Sentinel, *client) {
	d := redistest.StartSentinel(s, redistest.TopologyOptions{})
	s.server = d.Master()
	return d, s.open(worker.Target{Kind: "sentinel", Addresses: redistest.Addresses(d.Sentinels), Service: redistest.Service})
}

func clusterAt(d *redistest.Cluster) worker.Target {
	return worker.Target{Kind: "cluster", Addresses: redistest.Addresses(d.Servers)}
}

// replicate waits until the replicas have every write so far, so that a failover loses none.
func replicate(t testing.TB, master *redistest.Server, replicas int) {
	t.Helper()
	master.Do("PUBLISH", "a write for WAIT to wait for", "")
	Equal(t, "the number of replicas in step", master.Do("WAIT", replicas, 10_000), any(int64(replicas)))
}

func otherMaster(d *redistest.Cluster, name string) *redistest.Server {
	masters := d.Masters()
	if masters[0] == d.MasterOf(name) {
		return masters[1]
	}
	return masters[0]
}

var topologyScenarios = []scenario{
	{"a Sentinel failover is followed while the old master still takes writes", func(s *scene) {
		d, c := s.startSentinel()
		old := s.server
		h := c.hold(terms{Name: "kept", TTL: long})
		revoked := c.hold(terms{Name: "revoked", TTL: long})
		replicate(s, old, 2)

		d.Failover()
		s.server = d.Master()
		for _, sentinel := range d.Sentinels {
			redistest.Eventually(s, "each Sentinel names the new master", func() bool {
				addr := sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", redistest.Service).([]any)
				return addr[0].(string)+":"+addr[1].(string) == s.server.Addr
			})
		}
		s.rivalTakes()
		s.server.Do("DEL", "revoked")
		time.Sleep(time.Second) // the time that a client has to hear of it

		c.try(terms{}).ends(worker.Held)
		revoked.extend(long).ends(worker.Lost)
		h.release().succeeds()
		Equal(s, "the lock's keys on the new master", s.server.Do("EXISTS", "kept"), any(int64(0)))
	}},

	{"a holder and a waiter outlive their master and a Sentinel", func(s *scene) {
		d, c := s.startSentinel()
		h := c.hold(terms{TTL: long})
		w := c.enqueue(s.server, terms{})
		replicate(s, s.server, 2)
		old := s.server
		d.Sentinels[0].Kill()
		old.Kill()
		redistest.Eventually(s, "a replica takes over", func() bool { return d.Master() != old })
		s.server = d.Master()
		redistest.Eventually(s, "the waiter subscribes at the new master", func() bool {
			return len(s.server.Do("PUBSUB", "CHANNELS", "lualock:*").([]any)) > 0
		})
		h.extend(long).succeeds()
		h.release().succeeds()
		s.holderIs(w.token())
	}},

	{"a Cluster serves every name, also through a failover", func(s *scene) {
		d := redistest.StartCluster(s, redistest.TopologyOptions{})
		c := s.open(clusterAt(d))
		// Some have braces that form no hash tag, so their queues are in other slots.
		for _, name := range AwkwardNames()[:24] {
			h := c.hold(terms{Name: worker.Name(name)})
			Equal(s, "the key's value", d.MasterOf(name).Do("GET", name), any(h.token()))
			Equal(s, "the number of holders", len(c.inspect(name).Holders), 1)
			w := c.ask(terms{Name: worker.Name(name)})
			h.release().succeeds()
			w.succeeds()
			w.release().succeeds()
		}

		old := d.MasterOf(job)
		h := c.hold(terms{TTL: long, Fence: true})
		w := c.enqueue(old, terms{})
		replicate(s, old, 1)
		old.Kill()
		d.Failover(old)
		s.server = d.MasterOf(job)
		// An extension may fail while the nodes learn of the new master, but must not report a loss.
		redistest.Eventually(s, "an extension gets through", func() bool { return h.extend(long).ends(worker.Done, worker.Failed).Outcome == worker.Done })
		h.release().succeeds()
		s.holderIs(w.token())
	}},

	{"a lock works at each step of its slot's migration", func(s *scene) {
		d := redistest.StartCluster(s, redistest.TopologyOptions{})
		c := s.open(clusterAt(d))
		h := c.hold(terms{TTL: long})
		first := c.enqueue(d.MasterOf(job), terms{TTL: long})

		m := d.BeginMigration(job, otherMaster(d, job))
		h.extend(long).succeeds()

		// The lock has moved and its queue has not. ASKING covers one command, and a NOSCRIPT uses it up.
		m.MoveKeys(job)
		m.To.Do("SCRIPT", "FLUSH")
		h.extend(long).succeeds()
		c.try(terms{}).ends(worker.Held)
		h.release().succeeds()
		first.succeeds()

		second := c.ask(terms{})
		m.Finish()
		s.server = m.To
		s.holderIs(first.token())
		first.release().succeeds()
		s.holderIs(second.token())

		// The queue is in use again.
		third := c.ask(terms{})
		redistest.Eventually(s, "a waiter has a place", func() bool { return s.server.Do("EXISTS", protocol.QueueKey(job)) == int64(1) })
		second.release().succeeds()
		third.succeeds()
	}},
}

package redistest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
)

const slotCount = 16384

// Cluster is three masters with a replica each. A replica takes over from a
// master that has been silent for two seconds.
type Cluster struct {
	*topology
	Servers []*Server // the first three start as the masters

	ids map[*Server]string
}

// StartCluster returns a settled Cluster, and removes it on cleanup.
func StartCluster(t testing.TB, o TopologyOptions) *Cluster {
	t.Helper()
	c := &Cluster{topology: newTopology(t, o), ids: map[*Server]string{}}
	c.Servers = c.startNodes(6)
	for i, s := range c.Servers {
		c.ids[s] = s.Do("CLUSTER", "MYID").(string)
		// The future masters get the higher epochs. A replica sends its master's epoch in its messages. If that were
		// lower than its own, Valkey could ignore those messages as stale for ever.
		s.Do("CLUSTER", "SET-CONFIG-EPOCH", len(c.Servers)-i)
	}
	for i, master := range c.Servers[:3] {
		args := []any{"ADDSLOTS"}
		for slot := i * slotCount / 3; slot < (i+1)*slotCount/3; slot++ {
			args = append(args, slot)
		}
		master.Do("CLUSTER", args...)
	}
	for i, replica := range c.Servers[3:] {
		Eventually(t, "a replica knows every node", func() bool { return c.introduce(replica) })
		replica.Do("CLUSTER", "REPLICATE", c.ids[c.Servers[i]])
	}
	for _, master := range c.Servers[:3] {
		Eventually(t, "a master knows every node", func() bool { return c.introduce(master) })
	}
	c.Settle()
	return c
}

func (c *Cluster) startNodes(n int) []*Server {
	c.t.Helper()
	config := c.dataConfig() + "cluster-node-timeout 2000\ncluster-replica-validity-factor 0\n"
	return c.startMembers(n, config, "--cluster-enabled", "yes")
}

// introduce tells s about each node that it does not know yet, which is faster than waiting for gossip. It reports
// whether s knew all nodes already.
func (c *Cluster) introduce(s *Server) bool {
	known, all := s.Do("CLUSTER", "NODES").(string), true
	for other, id := range c.ids {
		if !strings.Contains(known, id+" "+loopback) && other != s {
			s.Do("CLUSTER", "MEET", loopback, other.publicPort())
			all = false
		}
	}
	return all
}

// URL names every node.
func (c *Cluster) URL() string { return c.url("", c.Servers...) }

// Masters returns the masters that are neither down nor paused.
func (c *Cluster) Masters() []*Server {
	return slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool { return !s.isMaster() })
}

// MasterOf waits until exactly one running master says that it has the key's slot. While a slot migrates, that is the source.
func (c *Cluster) MasterOf(key string) *Server {
	c.t.Helper()
	var owners []*Server
	Eventually(c.t, "one master has the key's slot", func() bool {
		owners = slices.DeleteFunc(c.Masters(), func(s *Server) bool {
			slot, err := redis.Int(s.doIfUp("CLUSTER", "KEYSLOT", key))
			return err != nil || s.ownerOf(slot) != c.ids[s]
		})
		return len(owners) == 1
	})
	return owners[0]
}

// ReplicaOf waits until a server that answers follows master.
func (c *Cluster) ReplicaOf(master *Server) *Server {
	c.t.Helper()
	var i int
	Eventually(c.t, "the master has a replica", func() bool {
		i = slices.IndexFunc(c.Servers, func(s *Server) bool { return s.follows(master) })
		return i >= 0
	})
	return c.Servers[i]
}

// Keys returns the keys of all Masters, sorted.
func (c *Cluster) Keys() (keys []string) {
	for _, master := range c.Masters() {
		keys = append(keys, master.Keys()...)
	}
	slices.Sort(keys)
	return keys
}

// Failover has master's replica take over, and returns once it has. No write is
// lost unless master is down or paused.
func (c *Cluster) Failover(master *Server) {
	c.t.Helper()
	if master.node.answers() {
		c.promote(c.ReplicaOf(master))
	} else {
		c.promote(c.ReplicaOf(master), "FORCE")
	}
}

func (c *Cluster) promote(replica *Server, options ...any) {
	c.t.Helper()
	const attemptLasts = 5 * time.Second // fixed in Redis
	args := append([]any{"FAILOVER"}, options...)
	var asked time.Time
	Eventually(c.t, "the replica takes over", func() bool {
		if time.Since(asked) > attemptLasts {
			if _, err := replica.doIfUp("CLUSTER", args...); err == nil {
				asked = time.Now()
			}
		}
		return replica.isMaster()
	})
}

// Settle waits until no node reports a failure, all agree on the slots, and each master has a replica in
// sync. Every server must be up.
func (c *Cluster) Settle() {
	c.t.Helper()
	Eventually(c.t, "the nodes agree and the replicas are in sync", func() bool {
		want := c.Servers[0].slotRanges()
		for _, s := range c.Servers {
			info, _ := redis.String(s.doIfUp("CLUSTER", "INFO"))
			nodes, _ := redis.String(s.doIfUp("CLUSTER", "NODES"))
			if !strings.Contains(info, "cluster_state:ok") || strings.Contains(nodes, "fail") || fmt.Sprint(s.slotRanges()) != fmt.Sprint(want) {
				return false
			}
		}
		return !slices.ContainsFunc(want, func(r slotRange) bool {
			return len(r.ids) != 2 || !inSync(c.byID(r.ids[0]), c.byID(r.ids[1]))
		})
	})
}

func (c *Cluster) byID(id string) *Server {
	return c.Servers[slices.IndexFunc(c.Servers, func(s *Server) bool { return c.ids[s] == id })]
}

type slotRange struct {
	first, last int
	ids         []string // the master, then its replicas
}

// slotRanges is the server's reply to CLUSTER SLOTS in order, or nil.
func (s *Server) slotRanges() (ranges []slotRange) {
	entries, _ := redis.Values(s.doIfUp("CLUSTER", "SLOTS"))
	for _, entry := range entries {
		fields := withStrings(entry).([]any)
		r := slotRange{first: int(fields[0].(int64)), last: int(fields[1].(int64))}
		for _, node := range fields[2:] {
			r.ids = append(r.ids, node.([]any)[2].(string))
		}
		ranges = append(ranges, r)
	}
	slices.SortFunc(ranges, func(a, b slotRange) int { return a.first - b.first })
	return ranges
}

// ownerOf returns the id of the slot's master as this server sees it, or "".
func (s *Server) ownerOf(slot int) string {
	for _, r := range s.slotRanges() {
		if r.first <= slot && slot <= r.last {
			return r.ids[0]
		}
	}
	return ""
}

package redistest

// Replacing the members of a topology by fresh ones at new addresses.
//
// A fresh member is started first and joins in a second step, so that a test can
// put a proxy in front of it before any client hears of it. The methods that
// change the members need every member to be up, and must not overlap with any
// other use of the topology. They never change a slice that the caller has kept.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// NewNode starts a node for Replace. It is not yet part of any Cluster.
func (c *Cluster) NewNode() *Server {
	c.t.Helper()
	return c.startNodes(1)[0]
}

// Replace gives fresh the role of old, and its place in Servers, and then settles.
// No write is lost. The old node is reset and stays up, until the caller closes it.
func (c *Cluster) Replace(old, fresh *Server) {
	c.t.Helper()
	c.Settle()
	master := old
	if i := slices.IndexFunc(c.Servers, old.follows); i >= 0 {
		master = c.Servers[i]
	}
	remaining := replaced(c.Servers, old, fresh)
	c.addReplica(fresh, master)
	if old == master {
		sibling := c.ReplicaOf(old)
		c.promote(fresh)
		// Redis 8.8 can leave the other replica following the old master, though that is now a replica itself.
		Eventually(c.t, "the other replica follows the new master", func() bool {
			if sibling.follows(fresh) {
				return true
			}
			_, err := sibling.Try("CLUSTER", "REPLICATE", c.ids[fresh]) // refused until it has heard of the failover
			return err == nil
		})
		// A node refuses to forget its own master.
		c.awaitKnownAsReplicas(fresh, old, sibling)
	}

	old.Do("CLUSTER", "RESET", "SOFT")
	for _, s := range remaining {
		// Valkey spreads the first FORGET by itself, and then refuses a second one.
		if _, err := s.Try("CLUSTER", "FORGET", c.ids[old]); err != nil && !strings.Contains(err.Error(), "Unknown node") {
			s.must("CLUSTER FORGET", err)
		}
	}
	delete(c.ids, old)
	c.Servers = remaining
	c.Settle()
}

func (c *Cluster) addReplica(fresh, master *Server) {
	c.t.Helper()
	c.ids[fresh] = fresh.Do("CLUSTER", "MYID").(string)
	c.Servers = append(slices.Clone(c.Servers), fresh)
	Eventually(c.t, "the new node knows every node", func() bool { return c.introduce(fresh) })
	fresh.Do("CLUSTER", "REPLICATE", c.ids[master])
	c.awaitKnownAsReplicas(master, fresh)
	Eventually(c.t, "the new node has its master's data", func() bool {
		return infoField(fresh.replication(), "master_link_status") == "up"
	})
}

// awaitKnownAsReplicas waits until every node lists these as replicas of master.
func (c *Cluster) awaitKnownAsReplicas(master *Server, replicas ...*Server) {
	c.t.Helper()
	for _, s := range c.Servers {
		Eventually(c.t, "every node knows whom the replicas follow", func() bool {
			listed, _ := redis.Strings(s.doIfUp("CLUSTER", "REPLICAS", c.ids[master]))
			return !slices.ContainsFunc(replicas, func(r *Server) bool { return !strings.Contains(fmt.Sprint(listed), c.ids[r]) })
		})
	}
}

// NewSentinel starts a Sentinel for AddSentinels or ReplaceSentinel. It watches nothing yet.
func (s *Sentinel) NewSentinel() *Server {
	s.t.Helper()
	return s.startMembers(1, s.loginConfig(), "--sentinel")[0]
}

// AddSentinels restarts the fresh Sentinels to watch the master, appends them to Sentinels, and settles.
func (s *Sentinel) AddSentinels(fresh ...*Server) {
	s.t.Helper()
	config := s.loginConfig() + s.monitorConfig(s.Master())
	for _, sentinel := range fresh {
		sentinel.Kill()
		sentinel.must("write the configuration", sentinel.node.writeConfig(config))
		sentinel.Restart()
	}
	s.Sentinels = slices.Concat(s.Sentinels, fresh)
	s.Settle()
}

// RemoveSentinels kills these Sentinels, has the others forget them, and settles.
func (s *Sentinel) RemoveSentinels(old ...*Server) {
	s.t.Helper()
	for _, sentinel := range old {
		sentinel.Kill()
	}
	s.Sentinels = without(s.Sentinels, old...)
	s.resetSentinels()
}

// ReplaceSentinel adds fresh and removes old, whose place in Sentinels it takes.
func (s *Sentinel) ReplaceSentinel(old, fresh *Server) {
	s.t.Helper()
	remaining := replaced(s.Sentinels, old, fresh)
	s.AddSentinels(fresh)
	s.RemoveSentinels(old)
	s.Sentinels = remaining
}

// NewServer starts a data server for ReplaceServer. It follows no master yet.
func (s *Sentinel) NewServer() *Server {
	s.t.Helper()
	return s.startMembers(1, s.dataConfig())[0]
}

// ReplaceServer adds fresh as a replica, kills old, whose place in Servers it takes,
// and settles. If old is the master there is a Failover first, which can lose
// writes and may promote any of the replicas.
func (s *Sentinel) ReplaceServer(old, fresh *Server) {
	s.t.Helper()
	remaining := replaced(s.Servers, old, fresh)
	fresh.Do("REPLICAOF", loopback, s.Master().publicPort())
	fresh.Do("CONFIG", "REWRITE")
	s.Servers = append(slices.Clone(s.Servers), fresh)
	s.Settle()
	if s.Master() == old {
		s.Failover()
		s.Settle()
	}
	old.Kill()
	s.Servers = remaining
	master := s.Master()
	// The Sentinels would learn of it again from a master that still listed it.
	Eventually(s.t, "the master has dropped the old server", func() bool { return inSync(master, without(s.Servers, master)...) })
	s.resetSentinels()
}

// resetSentinels makes the Sentinels discover the servers and each other again. Without that, they never forget a dead one.
func (s *Sentinel) resetSentinels() {
	s.t.Helper()
	for _, sentinel := range s.Sentinels {
		sentinel.Do("SENTINEL", "RESET", Service)
	}
	s.Settle()
}

func replaced(servers []*Server, old, fresh *Server) []*Server {
	servers = slices.Clone(servers)
	servers[slices.Index(servers, old)] = fresh
	return servers
}

func without(servers []*Server, gone ...*Server) []*Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *Server) bool { return slices.Contains(gone, s) })
}

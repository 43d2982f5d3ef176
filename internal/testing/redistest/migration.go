package redistest

import (
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
)

// A Migration is one slot on its way from one master to another.
type Migration struct {
	From, To *Server

	cluster *Cluster
	slot    int64
	port    int // where From sends the keys
}

// BeginMigration marks the key's slot as moving to another master, and moves no key.
func (c *Cluster) BeginMigration(key string, to *Server) *Migration {
	c.t.Helper()
	m := &Migration{From: c.MasterOf(key), To: to, cluster: c, slot: to.Do("CLUSTER", "KEYSLOT", key).(int64), port: to.publicPort()}
	to.Do("CLUSTER", "SETSLOT", m.slot, "IMPORTING", c.ids[m.From])
	m.From.Do("CLUSTER", "SETSLOT", m.slot, "MIGRATING", c.ids[to])
	return m
}

// StallOnce makes the next MIGRATE take that much longer. The old master answers
// nobody meanwhile, and the keys arrive with the TTLs that they had when they left.
// It does not work with TLS.
func (m *Migration) StallOnce(d time.Duration) {
	slow := NewProxy(m.cluster.t, m.To.Addr)
	stall := sync.OnceFunc(func() { time.Sleep(d) })
	slow.OnCommand(func([]string) Action {
		stall()
		return Forward
	})
	m.port = int(netip.MustParseAddrPort(slow.Addr).Port())
}

// MoveKeys moves the given keys or, with none given, every key of the slot.
func (m *Migration) MoveKeys(keys ...string) {
	m.cluster.t.Helper()
	if len(keys) > 0 {
		m.From.Do("MIGRATE", redis.Args{loopback, m.port, "", 0, waitLimit.Milliseconds(),
			"AUTH2", adminUser, m.cluster.password, "KEYS"}.AddFlat(keys)...)
		return
	}
	for {
		keys, err := redis.Strings(m.From.doIfUp("CLUSTER", "GETKEYSINSLOT", m.slot, 100))
		m.From.must("CLUSTER GETKEYSINSLOT", err)
		if len(keys) == 0 {
			return
		}
		m.MoveKeys(keys...)
	}
}

// Finish moves the keys that remain, and gives the slot to its new master.
func (m *Migration) Finish() {
	c := m.cluster
	c.t.Helper()
	m.MoveKeys()
	others := slices.DeleteFunc(c.Masters(), func(s *Server) bool { return s == m.To })
	// The other nodes accept the slot's new master only if its epoch is higher than all of theirs.
	Eventually(c.t, "the new master knows the latest epoch", func() bool {
		return !slices.ContainsFunc(others, func(s *Server) bool { return s.currentEpoch() > m.To.currentEpoch() })
	})
	for _, master := range append([]*Server{m.To}, others...) {
		master.Do("CLUSTER", "SETSLOT", m.slot, "NODE", c.ids[m.To])
	}
	// Wait for the replicas too. If the old master's epoch rose while a replica had not heard of the move, that
	// replica would give the slot back to the old master. The new master would then drop the keys.
	Eventually(c.t, "every node knows the slot's new master", func() bool {
		return !slices.ContainsFunc(c.Servers, func(s *Server) bool { return s.ownerOf(int(m.slot)) == c.ids[m.From] })
	})
}

func (s *Server) currentEpoch() int {
	epoch, err := strconv.Atoi(infoField(s.Do("CLUSTER", "INFO").(string), "cluster_current_epoch"))
	s.must("CLUSTER INFO", err)
	return epoch
}

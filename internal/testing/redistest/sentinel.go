package redistest

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/gomodule/redigo/redis"
)

// Service is the name under which the Sentinels know the master.
const Service = "locks"

// Sentinel is a master, two replicas and three Sentinels, which replace a
// master that has been silent for two seconds.
type Sentinel struct {
	*topology
	Servers   []*Server // the first one starts as the master
	Sentinels []*Server
}

// StartSentinel returns a settled deployment, and removes it on cleanup.
func StartSentinel(t testing.TB, o TopologyOptions) *Sentinel {
	t.Helper()
	r := StartReplicated(t, o)
	s := &Sentinel{topology: r.topology, Servers: append([]*Server{r.Master}, r.Replicas...)}
	s.Sentinels = s.startMembers(3, s.loginConfig()+s.monitorConfig(r.Master), "--sentinel")
	s.Settle()
	return s
}

func (s *Sentinel) loginConfig() string {
	if s.options.SentinelPassword == "" {
		return ""
	}
	return fmt.Sprintf("requirepass %q\n", s.options.SentinelPassword)
}

func (s *Sentinel) monitorConfig(master *Server) string {
	return fmt.Sprintf(`sentinel monitor %[1]s %[2]s %[3]d 2
sentinel auth-user %[1]s %[4]s
sentinel auth-pass %[1]s %[5]s
sentinel down-after-milliseconds %[1]s 2000
sentinel failover-timeout %[1]s 3000
`, Service, loopback, master.publicPort(), adminUser, s.password)
}

// URL names the Sentinels and the service.
func (s *Sentinel) URL() string { return s.url("+sentinel", s.Sentinels...) + "/" + Service }

// Master returns the master according to the best informed Sentinel that
// answers. That master may be down.
func (s *Sentinel) Master() (master *Server) {
	s.t.Helper()
	Eventually(s.t, "a Sentinel names the master", func() bool {
		_, master = s.bestInformed()
		return master != nil
	})
	return master
}

func (s *Sentinel) bestInformed() (sentinel, master *Server) {
	latest := -1
	for _, candidate := range s.Sentinels {
		about, _ := redis.StringMap(candidate.doIfUp("SENTINEL", "MASTER", Service))
		epoch, err := strconv.Atoi(about["config-epoch"])
		// During a failover, only this command has the promoted replica already.
		addr, _ := redis.Strings(candidate.doIfUp("SENTINEL", "GET-MASTER-ADDR-BY-NAME", Service))
		for _, server := range s.Servers {
			if err == nil && epoch > latest && slices.Contains(addr, strconv.Itoa(server.publicPort())) {
				sentinel, master, latest = candidate, server, epoch
			}
		}
	}
	return sentinel, master
}

// Failover has a Sentinel promote a replica, and returns once the new master is
// announced. The old one takes writes for some seconds more, or until Settle.
func (s *Sentinel) Failover() {
	s.t.Helper()
	old := s.Master()
	var leader *Server
	Eventually(s.t, "a new master is announced", func() bool {
		if leader != nil {
			about, _ := redis.StringMap(leader.doIfUp("SENTINEL", "MASTER", Service))
			if _, busy := about["failover-state"]; !busy {
				leader = nil // it has finished, or given up
			}
		}
		sentinel, master := s.bestInformed()
		if master == old && leader == nil {
			// It refuses while it knows of no good replica.
			if _, err := sentinel.doIfUp("SENTINEL", "FAILOVER", Service); err == nil {
				leader = sentinel
			}
		}
		return master != nil && master != old
	})
}

// Settle waits until the Sentinels agree on one master, and have seen the
// replicas follow it. Every server must be up. It demotes a former master
// itself, which the Sentinels would take eight seconds or more to do.
func (s *Sentinel) Settle() {
	s.t.Helper()
	for _, sentinel := range s.Sentinels {
		// Speed the Sentinel up. By default it polls the servers every ten seconds, and after a stall of two seconds
		// it does nothing for thirty (TILT mode). Redis 6 does not have this command, so tests are slower there.
		_, _ = sentinel.Try("SENTINEL", "DEBUG", "info-period", 1000, "tilt-period", 2000)
	}
	Eventually(s.t, "the Sentinels agree and the replicas are in sync", func() bool {
		_, master := s.bestInformed()
		if master == nil || slices.ContainsFunc(s.Sentinels, func(one *Server) bool { return !s.seesAllHealthy(one, master) }) {
			return false
		}
		replicas := without(s.Servers, master)
		for _, r := range replicas {
			if master.isMaster() && !r.follows(master) {
				r.Do("REPLICAOF", loopback, master.publicPort())
				r.Do("CONFIG", "REWRITE")
			}
		}
		return inSync(master, replicas...) &&
			!slices.ContainsFunc(s.Sentinels, func(one *Server) bool { return !s.hasSeenReplicasFollow(one, master) })
	})
}

// healthySentinelFlags are the flags that a Sentinel shows for a healthy peer.
// "master_down" is no fault of the peer. It records that the peer once called
// the master dead, and Valkey 9.1 can keep it after that master was replaced.
// Settle asks every Sentinel for its present opinion, so it needs no such record.
var healthySentinelFlags = []string{"sentinel", "sentinel,master_down"}

// seesAllHealthy reports whether a Sentinel sees that master, the replicas
// and the other Sentinels, with no fault and no failover among them.
func (s *Sentinel) seesAllHealthy(sentinel, master *Server) bool {
	about, _ := redis.StringMap(sentinel.doIfUp("SENTINEL", "MASTER", Service))
	return about["flags"] == "master" && about["port"] == strconv.Itoa(master.publicPort()) &&
		sentinel.sees(len(s.Servers)-1, "REPLICAS", "flags", "slave") &&
		sentinel.sees(len(s.Sentinels)-1, "SENTINELS", "flags", healthySentinelFlags...)
}

// hasSeenReplicasFollow reports whether the Sentinel knows that every replica follows master. Settle must
// wait for that. A Sentinel leaves a server alone for a while only after it sees the server's role or
// master change. If it missed a demotion, it sees no change when the next failover promotes that server
// again, and undoes the promotion at once.
func (s *Sentinel) hasSeenReplicasFollow(sentinel, master *Server) bool {
	n := len(s.Servers) - 1
	return sentinel.sees(n, "REPLICAS", "role-reported", "slave") &&
		sentinel.sees(n, "REPLICAS", "master-port", strconv.Itoa(master.publicPort()))
}

// sees reports whether the list has n peers, each with one of the values in that field.
func (s *Server) sees(n int, list, field string, values ...string) bool {
	peers := s.peers(list)
	return len(peers) == n && !slices.ContainsFunc(peers, func(peer map[string]string) bool { return !slices.Contains(values, peer[field]) })
}

// peers returns what this Sentinel knows of its "REPLICAS" or "SENTINELS", and nothing if it is down.
func (s *Server) peers(list string) (peers []map[string]string) {
	replies, _ := redis.Values(s.doIfUp("SENTINEL", list, Service))
	for _, reply := range replies {
		about, _ := redis.StringMap(reply, nil)
		peers = append(peers, about)
	}
	return peers
}

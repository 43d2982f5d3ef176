package redistest

import (
	"fmt"
	"testing"
)

func plainAndTLS(t *testing.T, test func(*testing.T, TopologyOptions)) {
	t.Parallel()
	for _, o := range []TopologyOptions{{}, {TLS: true, SentinelPassword: "secret"}} {
		t.Run(fmt.Sprint("TLS=", o.TLS), func(t *testing.T) {
			t.Parallel()
			test(t, o)
		})
	}
}

func TestSentinelsFailOverAndRestartedServersRejoin(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, o TopologyOptions) {
		s := StartSentinel(t, o)
		first := s.Master()
		first.Do("SET", "k", "v")
		equal(t, "acknowledgements", first.Do("WAIT", 2, 0), any(int64(2)))
		s.Failover()
		second := s.Master()
		equal(t, "the master changed", second != first, true)
		s.Settle()
		first.Restart()
		s.Sentinels[0].Restart()
		s.Settle()
		equal(t, "the master stayed", s.Master() == second, true)
		equal(t, "the key on the restarted server", first.Do("GET", "k"), "v")
	})
}

func TestSettledSentinelsHaveSeenTheFormerMasterAsAReplica(t *testing.T) {
	t.Parallel()
	s := StartSentinel(t, TopologyOptions{})
	s.Failover()
	s.Settle()
	want := fmt.Sprint("slave of ", s.Master().publicPort())
	for _, sentinel := range s.Sentinels {
		replicas := sentinel.peers("REPLICAS")
		equal(t, "replicas that a Sentinel knows", len(replicas), 2)
		for _, replica := range replicas {
			equal(t, "a Sentinel's view of "+replica["name"], replica["role-reported"]+" of "+replica["master-port"], want)
		}
	}
}

func TestSentinelsSettleAfterReplacingADeadMaster(t *testing.T) {
	t.Parallel()
	s := StartSentinel(t, TopologyOptions{})
	dead := s.Master()
	dead.Kill()
	Eventually(t, "the Sentinels name another master", func() bool { return s.Master() != dead })
	dead.Restart()
	s.Settle()
	equal(t, "the former master follows the new one", dead.follows(s.Master()), true)
}

func TestAClusterMigratesFailsOverAndTakesBackARestartedNode(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, o TopologyOptions) {
		c := StartCluster(t, o)
		from, to := c.MasterOf("foo"), c.Servers[0]
		from.Do("SET", "foo", "v")
		c.BeginMigration("foo", to).Finish()
		equal(t, "the slot moved", c.MasterOf("foo") == to, true)
		c.Settle()
		heir := c.ReplicaOf(to)
		c.Failover(to)
		c.Settle()
		to.Restart()
		c.Settle()
		equal(t, "the replica took over", c.MasterOf("foo") == heir && c.ReplicaOf(heir) == to, true)
		equal(t, "the keys", fmt.Sprint(c.Keys(), to.Keys()), "[foo] [foo]")
	})
}

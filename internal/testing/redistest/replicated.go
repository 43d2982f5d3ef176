package redistest

import (
	"fmt"
	"testing"
)

// Replicated is a master and two replicas, with nothing to fail them over.
type Replicated struct {
	*topology
	Master   *Server
	Replicas []*Server
}

// StartReplicated returns once the replicas are in sync, and removes the servers on cleanup.
func StartReplicated(t testing.TB, o TopologyOptions) *Replicated {
	t.Helper()
	r := &Replicated{topology: newTopology(t, o)}
	r.Master = r.startMembers(1, r.dataConfig())[0]
	r.Replicas = r.startMembers(2, r.dataConfig()+fmt.Sprintln("replicaof", loopback, r.Master.publicPort()))
	r.Settle()
	return r
}

// URL names the master.
func (r *Replicated) URL() string { return r.url("", r.Master) }

// Settle waits until both replicas are in sync.
func (r *Replicated) Settle() {
	r.t.Helper()
	Eventually(r.t, "the replicas are in sync", func() bool { return inSync(r.Master, r.Replicas...) })
}

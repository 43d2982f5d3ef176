//go:build unix

package faultrun

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// replicatedFaults are those that Sentinel and Cluster have in common.
func replicatedFaults() []fault {
	return []fault{
		{kind: "flush scripts", apply: flushScripts},
		{kind: "kill a master", harm: losesUnreplicated, apply: func(r *run, random *rand.Rand) {
			master := r.masterOf(pick(random, names))
			replicas := r.replicasOf(master)
			master.Kill()
			awaitDesertion(r.t, master, replicas)
			master.Restart()
		}},
		// When it resumes, it still runs the requests that were sent while it was the master.
		{kind: "pause a master until replaced", harm: losesUnreplicated, apply: func(r *run, random *rand.Rand) {
			master := r.masterOf(pick(random, names))
			replicas := r.replicasOf(master)
			master.Pause()
			awaitDesertion(r.t, master, replicas)
			master.Resume()
		}},
		{kind: "fail over, writes unreplicated", harm: losesUnreplicated, apply: func(r *run, random *rand.Rand) {
			r.failOverWithout(r.t, r.masterOf(pick(random, names)), func() { linger(random) })
		}},
		// Its replicas then sync with it, and lose their data too.
		{kind: "restart empty at once", harm: losesAnything, apply: func(r *run, random *rand.Rand) {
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

// awaitDesertion waits until no replica follows the master any more. The master can then restart empty without emptying them.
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

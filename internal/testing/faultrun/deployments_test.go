//go:build unix

package faultrun

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// members are the servers of a deployment at one time.
type members struct {
	urls    []string
	servers []*redistest.Server // all that a client may dial
	data    []*redistest.Server // those that hold keys
}

// A deployment is a set of servers, and the faults that can be applied to them.
type deployment struct {
	members // they change only while no client fault runs
	faults  []fault

	// currentMembers is set where servers are replaced.
	currentMembers func() members

	// settle waits until the servers agree, and names the masters.
	settle func() string

	// These are set where there are replicas.
	allReplicas int
	masterOf    func(name string) *redistest.Server
	replicasOf  func(master *redistest.Server) []*redistest.Server
	promote     func(master *redistest.Server) // has a replica take over now
}

func flushScripts(r *run, random *rand.Rand) {
	for range 10 {
		for _, s := range r.data {
			s.Do("SCRIPT", "FLUSH")
		}
		time.Sleep(between(random, 0, 100*ms))
	}
}

func without(servers []*redistest.Server, one *redistest.Server) []*redistest.Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *redistest.Server) bool { return s == one })
}

func whilePaused(random *rand.Rand, servers ...*redistest.Server) {
	for _, s := range servers {
		s.Pause()
		defer s.Resume()
	}
	linger(random)
}

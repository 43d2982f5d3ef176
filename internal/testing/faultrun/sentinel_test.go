//go:build unix

package faultrun

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// sentinelMemory is a little more than the 30 s for which a client keeps a master that no Sentinel names any more.
const sentinelMemory = 36 * time.Second

// catchingUp is the longest time for which the test makes a restarted Sentinel name the old master.
const catchingUp = 4 * time.Second

func startSentinel(t *testing.T) *deployment {
	s := redistest.StartSentinel(t, redistest.TopologyOptions{})
	current := func() members {
		return members{urls: []string{s.URL()}, servers: slices.Concat(s.Servers, s.Sentinels), data: s.Servers}
	}
	d := &deployment{
		members: current(), currentMembers: current, allReplicas: 2,
		settle:   func() string { s.Settle(); return s.Master().Addr },
		masterOf: func(string) *redistest.Server { return s.Master() },
		replicasOf: func(master *redistest.Server) []*redistest.Server {
			return without(s.Servers, master)
		},
		promote: func(master *redistest.Server) {
			if s.Master() == master {
				s.Failover()
			}
		},
	}
	d.faults = append(replicatedFaults(),
		// The old master goes on granting to whoever has not heard.
		fault{kind: "fail over, a Sentinel dead", harm: losesUnreplicated, apply: func(_ *run, random *rand.Rand) {
			sentinel := pick(random, s.Sentinels)
			sentinel.Kill()
			s.Failover()
			linger(random)
			sentinel.Restart()
		}},
		fault{kind: "two: kill a master, pause a replica", harm: losesUnreplicated, apply: func(r *run, random *rand.Rand) {
			master := s.Master()
			replicas := r.replicasOf(master)
			paused := pick(random, replicas)
			paused.Pause()
			master.Kill()
			linger(random)
			paused.Resume()
			awaitDesertion(t, master, replicas)
			master.Restart()
		}},
		fault{kind: "Sentinels stale, dead and silent", alone: true, failsOver: true, apply: misleadWorker(s, shortTTL)},
		fault{kind: "Sentinels stale, dead and silent for 36 s", alone: true, failsOver: true, lengthy: true, strandsReplicas: true,
			apply: misleadWorker(s, sentinelMemory)})
	d.faults = append(d.faults, sentinelReplacements(s)...)
	return d
}

// misleadWorker fails over while one Sentinel is dead and another tells one worker
// nothing new. Once every worker has followed, the third goes silent for that worker.
// At the end the dead one comes back with its old view, which makes a brief stale majority.
// The old master stays a master, so a worker that went back to it would be a second holder.
func misleadWorker(s *redistest.Sentinel, silence time.Duration) func(*run, *rand.Rand) {
	return func(r *run, random *rand.Rand) {
		began, victim, old := now(), pick(random, r.workers), s.Master()
		order := random.Perm(len(s.Sentinels))
		dead, stale, informed := s.Sentinels[order[0]], s.Sentinels[order[1]], s.Sentinels[order[2]]

		sentinelsUser := old.AdminLogin().Username()
		old.Do("ACL", "SETUSER", sentinelsUser, "-replicaof", "-slaveof")
		defer old.Do("ACL", "SETUSER", sentinelsUser, "+@all")
		oldView := repeatView(stale, victim.network.Proxies[old].Addr)
		victim.network.Proxies[stale].OnCommand(oldView)
		defer victim.network.Proxies[stale].OnCommand(nil)
		dead.Kill()

		s.Failover()
		r.awaitDeparture(old)
		r.forgive(losesUnreplicated, began) // what follows has no excuse
		victim.network.Proxies[informed].Blackhole()
		defer victim.network.Proxies[informed].Heal()
		time.Sleep(silence)

		victim.network.Proxies[dead].OnCommand(oldView)
		defer victim.network.Proxies[dead].OnCommand(nil)
		dead.Restart()
		time.Sleep(min(silence, catchingUp))
	}
}

// repeatView answers in place of a Sentinel, with its present epoch and that master. Other questions
// reach the real one, since a worker may need its ID and its peers to find a Sentinel that has just joined.
func repeatView(sentinel *redistest.Server, master string) func([]string) redistest.Action {
	var about []string
	for _, field := range sentinel.Do("SENTINEL", "MASTER", redistest.Service).([]any) {
		about = append(about, field.(string))
	}
	return func(cmd []string) redistest.Action {
		switch {
		case cmd[0] == "SENTINEL" && cmd[1] == "MASTER":
			return replyWith(about)
		case cmd[0] == "SENTINEL" && cmd[1] == "GET-MASTER-ADDR-BY-NAME":
			return replyWith(strings.Split(master, ":"))
		default:
			return redistest.Forward
		}
	}
}

func replyWith(texts []string) redistest.Action {
	raw := fmt.Sprintf("*%d\r\n", len(texts))
	for _, text := range texts {
		raw += fmt.Sprintf("$%d\r\n%s\r\n", len(text), text)
	}
	return redistest.Reply(raw)
}

// awaitDeparture waits until the workers have no connection to a former master. A
// client that has not heard of the failover also has none for a moment when it dials
// again, so there must be none for longer than its pause between dials.
//
// A guest's Redis library may keep an idle connection. So a worker that has guests only has to stop sending scripts.
func (r *run) awaitDeparture(former *redistest.Server) {
	const quietLooks = 20
	quiet := 0
	var sent atomic.Bool
	for _, w := range r.workers {
		w.network.Proxies[former].OnCommand(func(cmd []string) redistest.Action {
			if isLockCommand(cmd) {
				sent.Store(true)
			}
			return redistest.Forward
		})
		defer w.network.Proxies[former].OnCommand(nil)
	}
	connected := func(w *process) bool { return len(w.orders.guests()) == 0 && w.network.Proxies[former].Open() > 0 }
	if !await(func() bool {
		if quiet++; sent.Swap(false) || slices.ContainsFunc(r.workers, connected) {
			quiet = 0
		}
		return quiet == quietLooks
	}) {
		r.t.Errorf("a worker stayed with the former master %s", former.Addr)
	}
}

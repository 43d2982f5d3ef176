//go:build unix

package faultrun

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// Resume and AcquireAll are over in a few round trips, so a fault at a random time seldom lands in a given step of
// theirs. In an ambush, a worker makes one such call, and its proxies start the fault when they see a chosen command.
var ambushFaults = []fault{
	ambushFault("Close during Resume",
		ambush{Nth: 1, Close: true},
		ambush{Nth: 1, Close: true, Patient: true}),
	ambushFault("outage during Resume",
		ambush{Nth: 1, Outage: true, Patient: true},
		ambush{Nth: 1, Outage: true},
		ambush{Nth: 1, Outage: true, Cancel: true},
		ambush{Nth: 1, Outage: true, Close: true}),
	ambushFault("Close during AcquireAll",
		ambush{Group: true, Member: lastMember, Nth: 1, Close: true},                // as it tries the names
		ambush{Group: true, Member: lastMember, Nth: 2, Close: true, Blocked: true}, // as it gives the later ones back
		ambush{Group: true, Member: busyMember, Nth: 2, Close: true, Blocked: true}, // as it waits
		ambush{Group: true, Member: lastMember, Nth: 2, Close: true}),               // as it confirms
	ambushFault("outage during AcquireAll",
		ambush{Group: true, Member: lastMember, Nth: 1, Outage: true},
		ambush{Group: true, Member: lastMember, Nth: 2, Outage: true, Blocked: true},
		ambush{Group: true, Member: busyMember, Nth: 2, Outage: true, Blocked: true, Revoke: true},
		ambush{Group: true, Member: lastMember, Nth: 2, Outage: true}),
}

// ambushFault gives each worker one of the ambushes, all at the same time.
func ambushFault(kind string, ambushes ...ambush) fault {
	return fault{kind: kind, alone: true, ambush: true, apply: func(r *run, random *rand.Rand) {
		// A server that lacks the script would refuse the Resume, and the hold would not move before the outage.
		for _, s := range r.data {
			s.Do("SCRIPT", "LOAD", readScript(r.t, "resume").source)
		}
		earlier, order := len(r.history.ambushes), random.Perm(len(ambushes))
		var outages sync.WaitGroup
		defer outages.Wait()
		for i, w := range r.workers {
			a := ambushes[order[i%len(order)]]
			a.Kind, a.Seed, a.URLs = kind, random.Uint64(), w.orders.URLs
			tr := &trap{ambush: a, silent: random.IntN(3) == 0, network: w.network}
			tr.sprung, tr.lifted = make(chan struct{}), make(chan struct{})
			r.traps.byWorker[i].Store(tr)
			for _, p := range w.network.Proxies {
				p.OnCommand(tr.newHook())
				defer p.OnCommand(nil)
			}
			defer tr.lift()
			must(r.t, w.order(errand{Ambush: &a}))
			outages.Add(1)
			go func() {
				defer outages.Done()
				tr.runOutage()
			}()
		}
		if !await(func() bool {
			r.history.catchUp(r.t)
			return len(r.history.ambushes) == earlier+len(r.workers)
		}) {
			r.violation(noProgress, "%s: a call had not returned after %v", kind, patience)
		}
	}}
}

// A trap is the part of an ambush that runs in the proxies. It springs when it sees the chosen command, and holds that
// command back until it is lifted.
type trap struct {
	ambush
	silent  bool // the outage is a black hole, and not a refusal
	network *redistest.Network

	springOnce, liftOnce sync.Once
	at                   instant       // when it sprang, or 0 if the command never came; fixed once sprung is closed
	sprung, lifted       chan struct{} // lifted lets the command go on
}

// newHook returns the hook for one server. It does not count EVAL, which repeats an EVALSHA that found no script.
func (tr *trap) newHook() func([]string) redistest.Action {
	var seen atomic.Int64
	name := tr.names()[tr.Member]
	labelled := func(arg string) bool { return strings.HasSuffix(arg, " "+ambushLabel) }
	return func(cmd []string) redistest.Action {
		if cmd[0] == "EVAL" || !slices.Contains(cmd, name) || !slices.ContainsFunc(cmd, labelled) || seen.Add(1) != tr.Nth {
			return redistest.Forward
		}
		tr.springOnce.Do(tr.spring)
		if !tr.Outage {
			<-tr.lifted
		} else if tr.silent {
			return redistest.MuteAfter
		}
		return redistest.Forward // even if its connection has just been cut, so the command runs and its reply is lost
	}
}

func (tr *trap) spring() {
	if tr.at = now(); tr.Outage && !tr.silent {
		tr.eachProxy((*redistest.Proxy).Refuse)
	}
	close(tr.sprung)
}

// lift lets the held command go on. If the trap has not sprung yet, it never will.
func (tr *trap) lift() {
	tr.springOnce.Do(func() { close(tr.sprung) })
	tr.liftOnce.Do(func() { close(tr.lifted) })
}

// runOutage runs the ambush's outage, if it has one, and returns when that is over. The outage is longer than the
// command timeout, so the call itself has to try again.
func (tr *trap) runOutage() {
	select {
	case <-tr.sprung:
	case <-time.After(longTTL):
		tr.lift() // the call may be waiting for a busy name, which the worker frees only after the trap
	}
	if tr.at == 0 || !tr.Outage {
		return
	}
	if tr.silent {
		tr.eachProxy((*redistest.Proxy).Blackhole) // only now, or it would drop the held command too
	}
	time.Sleep(commandTimeout * 6 / 5)
	tr.eachProxy((*redistest.Proxy).Heal)
}

func (tr *trap) eachProxy(f func(*redistest.Proxy)) {
	for _, p := range tr.network.Proxies {
		f(p)
	}
}

// Traps lets each worker follow the trap of its present ambush.
type Traps struct {
	byWorker [workerCount]atomic.Pointer[trap]
}

// Await returns when the trap has sprung, with the time of that, or when it was disarmed.
func (ts *Traps) Await(worker int, at *instant) error {
	tr := ts.byWorker[worker].Load()
	<-tr.sprung
	*at = tr.at
	return nil
}

// Lift lets the command go on to the server. It does not end an outage.
func (ts *Traps) Lift(worker int, _ *struct{}) error {
	ts.byWorker[worker].Load().lift()
	return nil
}

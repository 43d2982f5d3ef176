//go:build unix

package faultrun

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const (
	workerCount = 3
	tlsWorker   = 1 // the others use plain TCP, and so direct I/O
)

// A run is workers on one deployment. The test's goroutine owns the fields below ledgers.
type run struct {
	*deployment
	t          *testing.T
	replicated bool // the workers wait for all replicas
	deck       []fault
	store      *Store
	operator   *Operator
	traps      Traps
	workers    []*process
	ledgers    []*ledger // by worker, and then the operator's

	history   *history
	masters   string
	amnesties amnesties
	denials   []span            // when an ACL refused the workers something
	applied   map[string][]span // by kind of fault
	counts    counts
	printed   map[rule]int // violations
}

func startRun(t *testing.T, d *deployment, o orders) *run {
	r := &run{
		deployment: d, t: t, replicated: o.Replicas > 0, store: &Store{readers: make(chan int)},
		history: newHistory(t), masters: d.settle(), applied: map[string][]span{}, counts: counts{}, printed: map[rule]int{},
	}
	r.deck = slices.DeleteFunc(slices.Concat(d.faults, aclFaults, clientFaults, ambushFaults, []fault{overloadFault}), func(f fault) bool {
		return f.lengthy && !o.Soak || f.strandsReplicas && r.replicated
	})
	for range operatorID + 1 {
		r.ledgers = append(r.ledgers, newLedger(t, d))
	}
	r.operator = newOperator(t, d, r.ledgers[operatorID])
	o.Services = serve(t, r.store, r.operator, &r.traps)
	seeds := rand.New(rand.NewPCG(o.Seed, 0))
	for o.Worker = range workerCount {
		o.Seed = seeds.Uint64()
		network := redistest.NewNetwork(t, d.servers, redistest.NetworkOptions{
			TLS: o.Worker == tlsWorker && o.Swap == nil, Watcher: r.ledgers[o.Worker],
		})
		r.workers = append(r.workers, newProcess(t, o, r.history.journal, network, d.urls))
	}
	return r
}

// applyFaults applies every fault once in a shuffled order, and goes on so until
// end. On a machine too busy to have done enough by then, it goes on a while longer.
func (r *run) applyFaults(seed uint64, end time.Time) {
	random := rand.New(rand.NewPCG(seed, 1))
	for round := 0; ; round++ {
		for _, i := range random.Perm(len(r.deck)) {
			if r.t.Failed() || round > 0 && time.Now().After(end) && (round > 3 || r.hasDoneEnough()) {
				return
			}
			f := r.deck[i]
			if f.lengthy && round > 0 || f.heavy && round%3 != 0 {
				continue
			}
			var beside []fault
			if !f.ofClient && !f.alone && random.IntN(3) > 0 {
				beside = append(beside, pick(random, clientFaults))
			}
			r.step(random.Uint64(), f, beside)
		}
	}
}

// step applies f, with client faults beside it, and waits for the servers to settle.
func (r *run) step(seed uint64, f fault, beside []fault) {
	if f.alone {
		r.awaitGuests()
	}
	if f.prepare != nil {
		f.prepare(r)
	}
	began := now()
	r.applyTogether(seed, append([]fault{f}, beside...))
	r.noteMembers()

	former, harm := r.masters, f.harm
	if r.masters = r.settle(); r.masters != former && harm <= losesLongLeases && !f.failsOver {
		r.counts[unplannedRow]++ // a busy machine can keep a master silent for that long
		harm = losesUnreplicated
		if f.movesKeys {
			harm = losesAnything // nothing waits for a moved key to reach the new master's replicas
		}
	}
	r.forgive(harm, began)
	for _, w := range r.workers {
		report(r.t, w.checkAlive())
	}
	r.operator.clearStranded(r.data)
	r.history.catchUp(r.t)
	time.Sleep(shortTTL / 5)
}

// applyTogether applies the first fault on the test's goroutine, and the others beside it.
func (r *run) applyTogether(seed uint64, faults []fault) {
	var kinds []string
	for _, f := range faults {
		kinds = append(kinds, f.kind)
	}
	r.t.Logf("%v: %s", now(), strings.Join(kinds, " + "))

	apply := func(i int) span {
		began := now()
		faults[i].apply(r, rand.New(rand.NewPCG(seed, uint64(i))))
		return span{began, now()}
	}
	note := func(i int, s span) {
		r.counts[faultsRow]++
		r.applied[kinds[i]] = append(r.applied[kinds[i]], s)
	}
	for i := 1; i < len(faults); i++ {
		done := make(chan span)
		defer func() { note(i, <-done) }() // also if the first fault fails the test
		go func() { done <- apply(i) }()
	}
	note(0, apply(0))
}

// forgive grants an amnesty from since until now, unless the configuration promises to survive that harm.
func (r *run) forgive(h harm, since instant) {
	switch {
	case h == losesLongLeases:
		r.amnesties = append(r.amnesties, amnesty{span{since, now()}, longTTL})
	case h == losesAnything, h == losesUnreplicated && !r.replicated:
		r.amnesties = append(r.amnesties, amnesty{span: span{since, now()}})
		r.t.Logf("%v: settled; writes may have been lost", now())
		time.Sleep(shortTTL) // so that the amnesty does not cover the next fault too
	}
}

// awaitProgress waits until every job of every worker has taken and released a
// lock. It gives up only when none of those that are left has done so for a long time.
func (r *run) awaitProgress() {
	since := now()
	var stuck []loop
	for _, w := range r.workers {
		for _, j := range w.orders.jobs() {
			if !j.impatient {
				stuck = append(stuck, loop{w.orders.Worker, j.title})
			}
		}
	}
	for left := len(stuck); left > 0; left = len(stuck) {
		if !await(func() bool {
			r.operator.clearStranded(r.data)
			r.history.catchUp(r.t)
			stuck = slices.DeleteFunc(stuck, func(l loop) bool { return r.history.lastTurn[l] > since })
			return len(stuck) < left
		}) {
			r.violation(noProgress, "for %v: %+v", patience, stuck)
			return
		}
	}
}

// awaitNoKeys waits until the servers are empty. It allows time for the keys that killed workers and late requests left to expire.
func (r *run) awaitNoKeys() {
	var left []string
	if !await(func() bool {
		r.operator.clearStranded(r.data)
		left = nil
		for _, s := range r.data {
			left = append(left, leftovers(s)...)
		}
		return len(left) == 0
	}) {
		r.violation(keysLeft, "after %v: %q", patience, left)
	}
}

// leftovers returns a server's keys, except for a fence key that has a TTL.
func leftovers(s *redistest.Server) []string {
	return slices.DeleteFunc(s.Keys(), func(key string) bool {
		if key != protocol.FenceKey(storeName) {
			return false
		}
		ttl, err := s.Try("PTTL", key)
		if err != nil {
			return strings.HasPrefix(err.Error(), "MOVED") // a replica, whose master is asked too
		}
		return ttl != int64(-1) && ttl.(int64) <= time.Minute.Milliseconds()
	})
}

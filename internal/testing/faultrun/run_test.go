//go:build unix

package faultrun

import (
	"fmt"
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
	patience    = 40 * time.Second // bounds a wait for what must happen

	// A run with fewer than these has shown too little to pass.
	leastJudgedHolds = 100
	leastUpdates     = 20
)

// A run is workers on one deployment. The test's goroutine owns the fields below workers.
type run struct {
	*deployment
	t          *testing.T
	replicated bool // the workers wait for all replicas
	store      *Store
	workers    []*process

	history   *history
	masters   string
	amnesties amnesties
	counts    counts
}

func startRun(t *testing.T, d *deployment, o orders) *run {
	r := &run{
		deployment: d, t: t, replicated: o.Replicas > 0, store: &Store{readers: make(chan int)},
		history: newHistory(t), masters: d.settle(), counts: counts{},
	}
	o.URLs, o.Store = d.urls, r.store.serve(t)
	seeds := rand.New(rand.NewPCG(o.Seed, 0))
	for o.Worker = range workerCount {
		o.Seed = seeds.Uint64()
		r.workers = append(r.workers, newProcess(t, o, r.history.journal, d.servers))
	}
	return r
}

// applyFaults applies every fault once in a shuffled order, and goes on so until
// end. On a machine too busy to have done enough by then, it goes on a while longer.
func (r *run) applyFaults(seed uint64, end time.Time) {
	random := rand.New(rand.NewPCG(seed, 1))
	deck := slices.Concat(r.faults, clientFaults)
	for round := 0; ; round++ {
		for _, i := range random.Perm(len(deck)) {
			if r.t.Failed() || round > 0 && time.Now().After(end) && (round > 3 || len(r.shortfall()) == 0) {
				return
			}
			var beside []fault
			if i < len(r.faults) && random.IntN(3) > 0 {
				beside = append(beside, pick(random, clientFaults))
			}
			r.step(random.Uint64(), deck[i], beside)
		}
	}
}

// step applies f, with client faults beside it, and waits for the servers to settle.
func (r *run) step(seed uint64, f fault, beside []fault) {
	began, kinds := now(), []string{f.kind}
	for _, other := range beside {
		kinds = append(kinds, other.kind)
	}
	r.t.Logf("%v: %s", began, strings.Join(kinds, " + "))
	func() {
		for i, other := range beside {
			done := make(chan struct{})
			defer func() { <-done }()
			go func() {
				defer close(done)
				other.apply(r, rand.New(rand.NewPCG(seed, uint64(i+1))))
			}()
		}
		f.apply(r, rand.New(rand.NewPCG(seed, 0)))
	}()
	for _, kind := range kinds {
		r.counts[faultRow+kind]++
	}

	former, harm := r.masters, f.harm
	if r.masters = r.settle(); r.masters != former && harm == losesNothing && f.kind != orderlyFailover {
		r.counts[faultRow+"unplanned failover"]++ // a busy machine can keep a master silent for that long
		harm = losesUnreplicated
	}
	if harm == losesAnything || harm == losesUnreplicated && !r.replicated {
		r.amnesties = append(r.amnesties, span{began, now()})
		r.t.Logf("%v: settled; writes may have been lost", now())
		time.Sleep(shortTTL) // so that the amnesty does not cover the next fault too
	}
	time.Sleep(shortTTL / 5)
}

// awaitProgress waits until every job of every worker has taken and released a lock.
func (r *run) awaitProgress() {
	type loop struct {
		worker int
		job    string
	}
	since, stuck := now(), map[loop]bool{}
	for _, w := range r.workers {
		for _, j := range w.orders.jobs() {
			if !j.impatient {
				stuck[loop{w.orders.Worker, j.title}] = true
			}
		}
	}
	if !await(func() bool {
		r.history.catchUp(r.t)
		for _, h := range r.history.holds {
			if h.Released && h.From > since {
				delete(stuck, loop{h.Worker, h.Job})
			}
		}
		return len(stuck) == 0
	}) {
		r.violation("no progress in the %v after the faults: %+v", patience, stuck)
	}
}

// awaitNoKeys allows for what killed workers and late requests have left to expire.
func (r *run) awaitNoKeys() {
	var left []string
	if !await(func() bool {
		left = nil
		for _, s := range r.data {
			left = append(left, leftovers(s)...)
		}
		return len(left) == 0
	}) {
		r.violation("keys are left %v after the workers: %q", patience, left)
	}
}

// leftovers are a server's keys, but for the fence if it is going to expire.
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

// judge checks the history of workers that have stopped.
func (r *run) judge() {
	r.history.catchUp(r.t)
	v := check(r.history.holds, r.amnesties)
	for _, b := range v.violations {
		r.violation("%v", b)
	}
	for _, text := range r.history.unexpected {
		r.violation("a call failed as no fault should make it: %s", text)
	}
	if r.store.lostAnUpdate() {
		r.violation("the fenced store lost an update")
	}
	for _, b := range v.excused {
		if b.rule == overlap {
			r.counts[excusedRow]++
		}
	}
	if lacking := r.shortfall(); len(lacking) > 0 && !r.t.Failed() {
		r.t.Errorf("the run did too little to show anything: %q", lacking)
	}
}

// shortfall brings the counts up to date, and lists those that are too low.
func (r *run) shortfall() (lacking []string) {
	r.history.catchUp(r.t)
	r.counts[holdsRow], r.counts[judgedRow], r.counts[lossesRow] = len(r.history.holds), 0, 0
	for _, h := range r.history.holds {
		if !r.amnesties.cover(h, h.Until) {
			r.counts[judgedRow]++
		}
		if h.Lost {
			r.counts[lossesRow]++
		}
	}
	r.counts[cancelledRow] = r.history.cancelled
	r.counts[updatesRow], r.counts[refusedRow] = r.store.counts()

	least := counts{judgedRow: leastJudgedHolds, cancelledRow: 1}
	if slices.ContainsFunc(r.workers[0].orders.jobs(), func(j job) bool { return j.fence }) {
		least[updatesRow] = leastUpdates
	}
	for _, f := range slices.Concat(r.faults, clientFaults) {
		least[faultRow+f.kind] = 1
	}
	for row, n := range least {
		if r.counts[row] < n {
			lacking = append(lacking, fmt.Sprintf("%s: %d of %d", row, r.counts[row], n))
		}
	}
	return lacking
}

// violation prints only the first few, as one cause can have thousands of effects.
func (r *run) violation(format string, args ...any) {
	if r.counts[violationsRow]++; r.counts[violationsRow] <= 5 {
		r.t.Errorf(format, args...)
	}
}

// await reports whether cond came to hold within patience.
func await(cond func() bool) bool {
	for end := now() + patience; !cond(); time.Sleep(100 * ms) {
		if now() > end {
			return false
		}
	}
	return true
}

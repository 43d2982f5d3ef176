//go:build unix

package faultrun

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// A flood must pass both of these limits of the client.
const (
	acquiresInFlight = 2048 // to one server
	placesForOneName = 1024 // further waiters line up inside the client
)

var overloadFault = fault{kind: "overload a client", alone: true, heavy: true, apply: overloadClient}

// overloadClient floods one worker. Its links are slow meanwhile, so that its queues fill however
// fast the servers are. The other workers only add a few rivals for the hot name.
func overloadClient(r *run, random *rand.Rand) {
	victim, oneWay := pick(random, r.workers), between(random, 30*ms, 100*ms)
	for _, p := range victim.network.Proxies {
		p.SetDelay(oneWay)
		defer p.SetDelay(0)
	}
	earlier := len(r.history.floods)
	for _, w := range r.workers {
		f := flood{Seed: random.Uint64(), Length: 2 * shortTTL, HotCallers: 2}
		if w == victim {
			f.OwnCallers, f.HotCallers = 3*acquiresInFlight, placesForOneName*3/2
		}
		must(r.t, w.order(errand{Flood: &f}))
	}
	if !await(func() bool {
		r.history.catchUp(r.t)
		return len(r.history.floods) == earlier+len(r.workers)
	}) {
		r.violation(noProgress, "a flood's calls had not returned %v after they were cancelled", patience)
		return
	}
	r.awaitNoFloodKeys()
}

// awaitNoFloodKeys looks while the workers still run. So it finds a lock or a place that
// a client goes on renewing for nobody, which would be gone by the check at the end.
func (r *run) awaitNoFloodKeys() {
	cleanUpEnds := now() + 2*commandTimeout
	var left []string
	expiring := 0
	if !await(func() bool {
		left = nil
		for _, s := range r.data {
			left = append(left, slices.DeleteFunc(s.Keys(), func(key string) bool { return !strings.Contains(key, floodTag) })...)
		}
		left = slices.Compact(slices.Sorted(slices.Values(left))) // replicas have the same keys
		if now() > cleanUpEnds {
			expiring = max(expiring, len(left))
		}
		return len(left) == 0
	}) {
		r.violation(keysLeft, "%d of a flood after %v, such as %q", len(left), patience, left[0])
	}
	r.counts[floodExpiredRow] += expiring
}

// countFloods adds the rows that the workers' reports give.
func (r *run) countFloods(c counts) {
	for _, f := range r.history.floods {
		c.addIf(f.MostOwnCalls > acquiresInFlight && f.MostHotCalls > placesForOneName, fullFloodsRow)
		c[floodRefusedRow] += f.Refused
	}
}

// checkFloodHolds judges a flood's holds like any others, and takes them out of holds. They are many and
// mostly uncontended, so they must not count towards the least that a run has to show.
func checkFloodHolds(holds []hold, a amnesties) (others []hold, v verdict) {
	var flooded []hold
	for _, h := range holds {
		if h.Job == floodJob {
			flooded = append(flooded, h)
		}
	}
	others = slices.DeleteFunc(holds, func(h hold) bool { return h.Job == floodJob })
	v = check(flooded, a)
	delete(v.counts, contendedRow)
	delete(v.counts, retakenRow)
	v.counts[floodHoldsRow] = len(flooded)
	return others, v
}

//go:build unix

package faultrun

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

// A run must reach these counts to pass. With less, it has not tested enough.
const (
	leastJudgedHolds = 100
	leastUpdates     = 20
	leastRetaken     = 10
	leastResumed     = 10
	leastGuestHolds  = 20
)

// check reads the history so far, adds what the holders cannot know, and has it checked.
func (r *run) check() verdict {
	r.history.catchUp(r.t)
	holds := slices.Clone(r.history.holds)
	for i, h := range holds {
		holds[i].Revoked = r.operator.revokedAt(h.Token)
		if h.Released {
			holds[i].Proof = r.ledgers[h.Worker].proofFor(h.Token, span{h.Releasing, h.Returned})
			holds[i].Stray = r.ledgers[h.Worker].strays.mayHaveRunAfter(h.Token, h.From)
			holds[i].Released = !h.Scoped || holds[i].Proof != noProof
		}
	}
	holds, flooded := checkFloodHolds(holds, r.amnesties)
	v := check(holds, r.amnesties)
	v.violations = append(v.violations, flooded.violations...)
	v.counts.add(flooded.counts)
	r.count(holds, v.counts)
	return v
}

func (r *run) count(holds []hold, c counts) {
	c[holdsRow], c[cancelledRow] = len(holds), r.history.cancelled
	c[updatesRow], c[refusedRow] = r.store.counts()
	r.countFloods(c)
	r.countAmbushes(c)
	metAny := make([]bool, len(holds))
	for _, f := range r.deck {
		met, spans := 0, r.applied[f.kind]
		for i := range holds {
			if meetsAny(span{holds[i].Asked, max(holds[i].Until, holds[i].Returned)}, spans) {
				met++
				metAny[i] = true
			}
		}
		c[metRow+f.kind] = met
	}
	for i, h := range holds {
		c.addIf(metAny[i], metAnyRow)
		c.addIf(!r.amnesties.cover(h, h.Until), judgedRow)
		c.addIf(h.Lost, lossesRow)
		c.addIf(h.Guest != "" && h.trusted(), guestRow+h.Guest)
		c.addIf(h.Revoked != 0, revokedRow)
		c.addIf(h.Resumes != "", resumedRow)
	}
}

// meetsAny takes spans that are in order and do not overlap.
func meetsAny(s span, spans []span) bool {
	i, _ := slices.BinarySearchFunc(spans, s.From, func(e span, t instant) int { return cmp.Compare(e.Until, t) })
	return i < len(spans) && spans[i].meets(s)
}

// aclRefusal matches the words of Redis 6 to 8 and of Valkey, also for a command inside a script.
var aclRefusal = regexp.MustCompile(`NOPERM|no permissions|ACL failure|user executing the script`)

// judge checks the history of workers that have stopped.
func (r *run) judge() {
	v := r.check()
	r.counts.add(v.counts)
	for _, b := range v.violations {
		r.violation(b.rule, "%v", b.evidence())
	}
	for _, a := range r.history.ambushes {
		if broken, _ := r.checkAmbush(a); broken != "" {
			r.violation(broken, "%+v", a)
		}
	}
	for _, f := range r.history.failures {
		if aclRefusal.MatchString(f.Text) && meetsAny(f.During, r.denials) {
			r.counts[deniedRow]++
		} else {
			r.violation(unexpected, "at %v: %s", f.During.Until, f.Text)
		}
	}
	if r.store.lostAnUpdate() {
		r.violation(lostUpdate, "it had accepted %d", v.counts[updatesRow])
	}
	if lacking := r.shortfall(v.counts); len(lacking) > 0 && !r.t.Failed() {
		r.t.Errorf("the run did too little to show anything: %q", lacking)
	}
}

func (r *run) hasDoneEnough() bool { return len(r.shortfall(r.check().counts)) == 0 }

// shortfall lists the counts that are too low.
func (r *run) shortfall(c counts) (lacking []string) {
	least := counts{judgedRow: leastJudgedHolds, retakenRow: leastRetaken, resumedRow: leastResumed, cancelledRow: 1, fullFloodsRow: 1}
	if len(r.urls) == 1 { // a quorum has no fences
		least[updatesRow] = leastUpdates
	}
	for _, w := range r.workers {
		for _, driver := range w.orders.guests() {
			least[guestRow+driver.Name] = leastGuestHolds
		}
	}
	for _, f := range r.deck {
		least[metRow+f.kind] = 1
		if f.ambush {
			least[ambushJudgedRow+f.kind] = 1
		}
	}
	for row, n := range least {
		if c[row] < n {
			lacking = append(lacking, fmt.Sprintf("%s: %d of %d", row, c[row], n))
		}
	}
	return lacking
}

// violation prints only the first few of each rule, as one cause can have thousands of effects.
func (r *run) violation(broken rule, format string, args ...any) {
	r.counts[violationsRow]++
	if r.printed[broken]++; r.printed[broken] <= 3 {
		r.t.Errorf("%s: %s", broken, fmt.Sprintf(format, args...))
	}
}

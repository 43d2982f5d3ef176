//go:build unix

package faultrun

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lualock/lualock"
)

type rule string

const (
	overlap     rule = "more holders than the lock admits"
	fenceOrder  rule = "a fence did not rise"
	vanished    rule = "Redis disowned a hold before its lease ended"
	twoWinners  rule = "two Resumes won the same hold"
	outlived    rule = "a context or Lock.Err said to go on after ValidUntil"
	hiddenLoss  rule = "Release returned nil after another holder was let in"
	unconfirmed rule = "Release returned nil, and the servers had not said so"
	overdue     rule = "Release returned nil for a hold that was over"

	// These are for a call that was ambushed.
	notGivenBack  rule = "a Resume under a fault lost a hold that had time left"
	cutShort      rule = "a Resume gave a hold back for less time than it had left"
	gaveUp        rule = "a Resume gave up before its wait was over"
	lostMember    rule = "AcquireAll returned a member that was gone"
	deadlock      rule = "AcquireAll kept a later name while it waited for an earlier one"
	groupLeftKeys rule = "a failed AcquireAll left a hold or a place on a server in reach"

	// The run checks these itself.
	unexpected rule = "a worker saw what no fault should cause"
	lostUpdate rule = "the fenced store lost an update"
	noProgress rule = "jobs made no progress after the faults"
	keysLeft   rule = "keys were left after the workers"
)

// A breach is a broken rule and the holds that show it.
type breach struct {
	rule  rule
	at    instant
	holds []hold
}

func (b breach) newcomer() hold { return b.holds[len(b.holds)-1] }

func (b breach) String() string { return fmt.Sprintf("%s: %s", b.rule, b.evidence()) }

func (b breach) evidence() string {
	text := fmt.Sprintf("%q at %v", b.holds[0].Name, b.at)
	for _, h := range b.holds {
		text += fmt.Sprintf("\n\t%+v", h)
	}
	return text
}

// An amnesty is a time in which the servers may have lost writes. It starts with a fault that the configuration does
// not promise to survive, and ends when the servers have settled.
type amnesty struct {
	span
	survives time.Duration // a lease of up to this length had ended before the server was back
}

type amnesties []amnesty

// cover reports whether a lost write can explain what happened to h at that instant. Only a hold that was asked for
// before the servers had settled can have been lost. No renewal succeeds for it afterwards, so its holder trusts it
// for one more TTL at most.
func (a amnesties) cover(h hold, at instant) bool {
	return slices.ContainsFunc(a, func(s amnesty) bool {
		return h.TTL > s.survives && h.Asked <= s.Until && s.From <= at && at <= s.Until+h.TTL
	})
}

// excuse reports whether a lost write can explain the breach. For an overlap, an amnesty must cover both its start and
// its end, since a fault cannot explain an overlap that began before the fault.
func (a amnesties) excuse(b breach) bool {
	covered := func(at instant) bool {
		return slices.ContainsFunc(b.holds, func(h hold) bool { return a.cover(h, at) })
	}
	return covered(b.at) && (b.rule != overlap || covered(b.newcomer().From))
}

// A verdict has the breaches that break a promise, and counts what else the checker saw.
type verdict struct {
	violations []breach
	counts     counts
}

// check judges a history against the rules. It changes the order of holds.
func check(holds []hold, a amnesties) verdict {
	v := verdict{counts: counts{}}
	slices.SortFunc(holds, func(a, b hold) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.From, b.From)) })
	for len(holds) > 0 {
		n := slices.IndexFunc(holds, func(h hold) bool { return h.Name != holds[0].Name })
		if n < 0 {
			n = len(holds)
		}
		v.checkName(holds[:n], a)
		holds = holds[n:]
	}
	slices.SortStableFunc(v.violations, func(a, b breach) int { return cmp.Compare(a.at, b.at) })
	return v
}

// checkName, like every function that it calls, takes one name's holds in order of From.
func (v *verdict) checkName(holds []hold, a amnesties) {
	for _, b := range slices.Concat(overlaps(holds), fencesOutOfTurn(holds), vanishings(holds), doubleResumes(holds)) {
		if !a.excuse(b) {
			v.violations = append(v.violations, b)
		} else if b.rule == overlap {
			v.counts[excusedRow]++
		}
	}
	v.violations = slices.Concat(v.violations, fencesThatFell(holds), lateContexts(holds))
	v.checkReleases(holds, a)
	v.counts[contendedRow] += contended(holds)
}

// safeUntil is how long the holder could count on keeping others out. That is for as
// long as ValidUntil or its context said so, unless the operator revoked it first.
func (h hold) safeUntil() instant {
	until := max(h.Until, h.Outlived)
	if h.Revoked != 0 {
		return min(until, h.Revoked)
	}
	return until
}

// trusted is false if the hold was over when the worker first looked, as after a pause.
func (h hold) trusted() bool { return h.From < h.safeUntil() }

// admits reports whether the lock has room for all these holds at once.
func admits(holds []hold) bool {
	limit := holds[0].Limit
	return len(holds) <= limit && !slices.ContainsFunc(holds, func(h hold) bool { return h.Limit != limit })
}

// arrivals yields one slice for each trusted hold. The slice has all holds that were trusted when that one was
// granted, with that one last. The slice is reused.
func arrivals(holds []hold) func(yield func(present []hold) bool) {
	return func(yield func([]hold) bool) {
		var present []hold
		for _, h := range holds {
			if !h.trusted() {
				continue
			}
			present = append(slices.DeleteFunc(present, func(p hold) bool { return p.safeUntil() <= h.From }), h)
			if !yield(present) {
				return
			}
		}
	}
}

// overlaps finds the times at which a lock had too many holders. A breach gets the time at which the overlap ended, so
// an overlap that outlasts an amnesty is not excused.
func overlaps(holds []hold) (found []breach) {
	for present := range arrivals(holds) {
		if !admits(present) {
			first := slices.MinFunc(present, func(a, b hold) int { return cmp.Compare(a.safeUntil(), b.safeUntil()) })
			found = append(found, breach{overlap, first.safeUntil(), slices.Clone(present)})
		}
	}
	return found
}

// fencesOutOfTurn compares the fence of each trusted hold with that of the hold before it. A lost write excuses such a
// breach, because the grants of two masters can arrive in the opposite order to that in which they were made.
func fencesOutOfTurn(holds []hold) (found []breach) {
	var last hold
	for _, h := range holds {
		if h.Fence == 0 || !h.trusted() {
			continue
		}
		if h.Fence <= last.Fence {
			found = append(found, breach{fenceOrder, h.From, []hold{last, h}})
		}
		last = h
	}
	return found
}

// fencesThatFell compares each hold with all that were granted before it was
// asked for. Nothing excuses that, as the servers here share one clock.
func fencesThatFell(holds []hold) (found []breach) {
	highest := make([]int, len(holds)) // where the highest fence is, up to and including each hold
	for i, h := range holds {
		before, _ := slices.BinarySearchFunc(holds[:i], h.Asked, func(e hold, t instant) int { return cmp.Compare(e.From, t) })
		if h.Fence != 0 && before > 0 && h.Fence <= holds[highest[before-1]].Fence {
			found = append(found, breach{fenceOrder, h.From, []hold{holds[highest[before-1]], h}})
		}
		if highest[i] = i; i > 0 && h.Fence <= holds[highest[i-1]].Fence {
			highest[i] = highest[i-1]
		}
	}
	return found
}

// vanishings finds the holds that Redis dropped before their lease had ended. Each could have led to an overlap, even
// if nobody took the lock in that time.
func vanishings(holds []hold) (found []breach) {
	for _, h := range holds {
		if h.Vanished != 0 && h.Revoked == 0 {
			found = append(found, breach{vanished, h.Vanished, []hold{h}})
		}
	}
	return found
}

// doubleResumes finds two winners even if they never trusted the lock at the same time.
func doubleResumes(holds []hold) (found []breach) {
	winners := map[lualock.Token]hold{}
	for _, h := range holds {
		if first, twice := winners[h.Resumes]; twice {
			found = append(found, breach{twoWinners, h.From, []hold{first, h}})
		} else if h.Resumes != "" {
			winners[h.Resumes] = h
		}
	}
	return found
}

// lateContexts finds the holds whose context was still alive after their deadline. No fault excuses that, since the
// holder's own clock is enough to end a context.
func lateContexts(holds []hold) (found []breach) {
	for _, h := range holds {
		if h.Outlived != 0 {
			found = append(found, breach{outlived, h.Outlived, []hold{h}})
		}
	}
	return found
}

// contended counts the holds that had to wait: after they were asked for, earlier holds still left no room.
func contended(holds []hold) (n int) {
	const lookBack = 8 // enough to fill any lock here; to miss a hold only makes the count too low
	var crowd []hold
	for i, h := range holds {
		crowd = append(crowd[:0], h)
		for _, earlier := range holds[max(0, i-lookBack):i] {
			if earlier.safeUntil() > h.Asked && earlier.Token != h.Resumes {
				crowd = append(crowd, earlier)
			}
		}
		if !admits(crowd) {
			n++
		}
	}
	return n
}

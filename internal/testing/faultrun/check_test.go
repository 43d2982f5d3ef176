//go:build unix

package faultrun

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lualock/lualock"
)

type rule string

const (
	overlap    rule = "more holders than the lock admits"
	fenceOrder rule = "a fence did not rise"
	vanished   rule = "Redis disowned a hold before its lease ended"
)

// A breach is a broken rule and the holds that show it.
type breach struct {
	rule  rule
	at    instant
	holds []hold
}

func (b breach) String() string {
	text := fmt.Sprintf("%s: %q at %v", b.rule, b.holds[0].Name, b.at)
	for _, h := range b.holds {
		text += fmt.Sprintf("\n\t%+v", h)
	}
	return text
}

// A span is the time from a fault's start until the servers had settled.
type span struct{ from, until instant }

// amnesties are the spans of the faults that a configuration does not promise to survive.
type amnesties []span

// cover reports whether a lost write can explain what befell h at that instant.
// No renewal is confirmed for a hold that the settled servers do not have, so
// it is trusted for one more TTL at most.
func (a amnesties) cover(h hold, at instant) bool {
	return slices.ContainsFunc(a, func(s span) bool { return s.from <= at && at <= s.until+h.TTL })
}

// A verdict parts the breaches into those that break a promise and the rest.
type verdict struct{ violations, excused []breach }

func check(holds map[lualock.Token]hold, a amnesties) (v verdict) {
	byName := map[string][]hold{}
	for _, h := range holds {
		byName[h.Name] = append(byName[h.Name], h)
	}
	for _, holds := range byName {
		slices.SortFunc(holds, func(a, b hold) int { return cmp.Compare(a.From, b.From) })
		for _, b := range slices.Concat(overlaps(holds), fencesOutOfTurn(holds), vanishings(holds)) {
			if a.cover(b.holds[0], b.at) {
				v.excused = append(v.excused, b)
			} else {
				v.violations = append(v.violations, b)
			}
		}
		v.violations = append(v.violations, fencesThatFell(holds)...)
	}
	slices.SortFunc(v.violations, func(a, b breach) int { return cmp.Compare(a.at, b.at) })
	return v
}

// trusted is false if the worker paused, and the lease was over when it first looked.
func (h hold) trusted() bool { return h.From < h.Until }

// overlaps, like the three functions after it, takes one name's holds in order of From.
// It dates a breach by its end, so an overlap that outlasts an amnesty is not excused.
func overlaps(holds []hold) (found []breach) {
	var active []hold
	for _, h := range holds {
		if !h.trusted() {
			continue
		}
		active = slices.DeleteFunc(active, func(a hold) bool { return a.Until <= h.From })
		active = append(active, h)
		if len(active) > h.Limit || slices.ContainsFunc(active, func(a hold) bool { return a.Limit != h.Limit }) {
			first := slices.MinFunc(active, func(a, b hold) int { return cmp.Compare(a.Until, b.Until) })
			found = append(found, breach{overlap, first.Until, slices.Clone(active)})
		}
	}
	return found
}

// fencesOutOfTurn compares each trusted hold with the one before it. Two masters
// can grant in one order and be heard in the other, so a lost write excuses it.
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
	highest := make([]hold, len(holds)+1) // of the first i
	for i, h := range holds {
		before, _ := slices.BinarySearchFunc(holds[:i], h.Asked, func(e hold, t instant) int { return cmp.Compare(e.From, t) })
		if h.Fence != 0 && h.Fence <= highest[before].Fence {
			found = append(found, breach{fenceOrder, h.From, []hold{highest[before], h}})
		}
		if highest[i+1] = highest[i]; h.Fence > highest[i].Fence {
			highest[i+1] = h
		}
	}
	return found
}

// vanishings finds the holds that were open to an overlap, whether or not anyone took the chance.
func vanishings(holds []hold) (found []breach) {
	for _, h := range holds {
		if h.Vanished {
			found = append(found, breach{vanished, h.Until, []hold{h}})
		}
	}
	return found
}

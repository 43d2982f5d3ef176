//go:build unix

package faultrun

import (
	"maps"
	"slices"
	"testing"
)

func TestARunFallsShortIfAKindOfFaultMetNoHold(t *testing.T) {
	r := &run{deployment: &deployment{members: members{urls: []string{"one"}}}, deck: []fault{{kind: "met"}, {kind: "missed"}}}
	r.history, r.store = &history{}, new(Store)
	r.applied = map[string][]span{"met": {{1, 2}, {5, 6}}, "missed": {{1, 2}, {8, 9}}}
	c := counts{}
	r.count([]hold{held(1, 4, 7).askedAt(3)}, c)
	c.add(counts{judgedRow: leastJudgedHolds, retakenRow: leastRetaken, resumedRow: leastResumed, updatesRow: leastUpdates, cancelledRow: 1, fullFloodsRow: 1})
	if got, want := r.shortfall(c), metRow+"missed: 0 of 1"; len(got) != 1 || got[0] != want {
		t.Errorf("got %q, want only %q", got, want)
	}
}

func TestARunFallsShortUnlessEachAmbushLandedWithNoExcuse(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*ambushReport)
		enough bool
	}{
		"landed":                    {func(*ambushReport) {}, true},
		"the command never came":    {func(a *ambushReport) { a.Sprung = 0 }, false},
		"it came after the call":    {func(a *ambushReport) { a.Sprung = a.Call.Until + 1 }, false},
		"Close came too late":       {func(a *ambushReport) { a.Result = result{} }, false},
		"landed, but has an excuse": {func(a *ambushReport) { a.Finished = a.LeaseEnd }, false},
	} {
		a := closedResume
		c.change(&a)
		r := &run{deployment: &deployment{}, deck: []fault{ambushFault(a.Kind)}}
		r.history, r.store = &history{ambushes: []ambushReport{a}}, new(Store)
		got := counts{}
		r.count(nil, got)
		if lacking := r.shortfall(got); slices.Contains(lacking, ambushJudgedRow+a.Kind+": 0 of 1") == c.enough {
			t.Errorf("%s: lacks %q, want the ambush to be enough: %v", name, lacking, c.enough)
		}
	}
}

func TestAFullSoakNeedsAMillionHoldsAndEnoughUnderStress(t *testing.T) {
	enough := counts{holdsRow: 1_000_000, contendedRow: 500_001, metAnyRow: 333_334}
	if got := soakShortfall(enough, fullSoak); got != nil {
		t.Errorf("enough of everything: got %q", got)
	}
	for row := range enough {
		less := maps.Clone(enough)
		less[row]--
		if got := soakShortfall(less, fullSoak); len(got) != 1 {
			t.Errorf("one less of %q: got %q, want one shortfall", row, got)
		}
	}
}

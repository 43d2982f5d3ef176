//go:build unix

package faultrun

import (
	"slices"
	"strconv"
	"testing"

	"github.com/lualock/lualock"
)

func TestTheCheckerJudgesMadeUpHistories(t *testing.T) {
	held := func(limit int, from, until instant) hold {
		return hold{Name: "a", Limit: limit, TTL: 10, Asked: 0, From: from, Until: until}
	}
	fenced := func(fence int64, asked, from, until instant) hold {
		return hold{Name: "a", Limit: 1, TTL: 10, Fence: fence, Asked: asked, From: from, Until: until}
	}
	restart := amnesties{{100, 110}}
	for name, c := range map[string]struct {
		holds     []hold
		amnesties amnesties
		want      []rule
	}{
		"one after another":            {holds: []hold{held(1, 1, 5), held(1, 5, 9)}},
		"two at once":                  {holds: []hold{held(1, 1, 5), held(1, 4, 9)}, want: []rule{overlap}},
		"two names at once":            {holds: []hold{held(1, 1, 5), {Name: "b", Limit: 1, From: 2, Until: 4}}},
		"two within a long one":        {holds: []hold{held(1, 1, 9), held(1, 2, 3), held(1, 4, 5)}, want: []rule{overlap, overlap}},
		"over before it was seen":      {holds: []hold{held(1, 1, 9), held(1, 4, 0)}},
		"a full semaphore":             {holds: []hold{held(2, 1, 9), held(2, 2, 4), held(2, 5, 9)}},
		"an overfull semaphore":        {holds: []hold{held(2, 1, 9), held(2, 2, 6), held(2, 5, 9)}, want: []rule{overlap}},
		"a share beside an exclusive":  {holds: []hold{held(1, 1, 9), held(2, 2, 6)}, want: []rule{overlap}},
		"overlap before a restart":     {[]hold{held(1, 90, 99), held(1, 95, 99)}, restart, []rule{overlap}},
		"overlap around a restart":     {[]hold{held(1, 99, 119), held(1, 111, 130)}, restart, nil},
		"overlap outlasting a restart": {[]hold{held(1, 99, 121), held(1, 111, 130)}, restart, []rule{overlap}},
		"rising fences":                {holds: []hold{fenced(1, 0, 1, 2), held(1, 3, 4), fenced(2, 0, 5, 6)}},
		"a repeated fence":             {holds: []hold{fenced(1, 0, 1, 2), fenced(1, 0, 3, 4)}, want: []rule{fenceOrder}},
		"an old fence seen late":       {holds: []hold{fenced(2, 0, 5, 6), fenced(1, 0, 7, 3)}},
		"a restart lowers a fence":     {[]hold{fenced(2, 90, 91, 92), fenced(1, 111, 112, 113)}, restart, []rule{fenceOrder}},
		"a key that went early":        {holds: []hold{{Name: "a", Limit: 1, From: 1, Until: 2, Vanished: true}}, want: []rule{vanished}},
	} {
		holds := map[lualock.Token]hold{}
		for i, h := range c.holds {
			holds[lualock.Token(strconv.Itoa(i))] = h
		}
		var got []rule
		for _, b := range check(holds, c.amnesties).violations {
			got = append(got, b.rule)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestTheStoreLosesAnUpdateOnlyIfAFenceRepeats(t *testing.T) {
	for secondFence, wantLost := range map[int64]bool{1: true, 2: false} {
		s := new(Store)
		first, second := Update{Fence: 1}, Update{Fence: secondFence}
		must(t, s.Read(first, &first))
		must(t, s.Read(second, &second))
		must(t, s.Write(second, nil))
		must(t, s.Write(first, nil))
		if lost := s.lostAnUpdate(); lost != wantLost {
			t.Errorf("fences 1 and %d: lost an update: %v, want %v", secondFence, lost, wantLost)
		}
	}
}

//go:build unix

package faultrun

import (
	"slices"
	"strconv"
	"testing"

	"github.com/lualock/lualock"
)

// A madeUp is a history written for a test of the checker. All its holds are on one name, and have a TTL of 10.
type madeUp struct {
	holds     []hold
	amnesties amnesties
	want      []rule
}

func (m madeUp) check(t *testing.T) counts {
	t.Helper()
	holds := slices.Clone(m.holds)
	for i := range holds {
		holds[i].Token = lualock.Token(strconv.Itoa(i))
	}
	v := check(holds, m.amnesties)
	var got []rule
	for _, b := range v.violations {
		got = append(got, b.rule)
	}
	if !slices.Equal(got, m.want) {
		t.Errorf("got %q, want %q", got, m.want)
	}
	return v.counts
}

func held(limit int, from, until instant) hold {
	return hold{Name: "a", Limit: limit, TTL: 10, From: from, Until: until}
}

func (h hold) with(change func(*hold)) hold {
	change(&h)
	return h
}

func (h hold) askedAt(t instant) hold   { return h.with(func(h *hold) { h.Asked = t }) }
func (h hold) revokedAt(t instant) hold { return h.with(func(h *hold) { h.Revoked = t }) }
func (h hold) fenced(fence int64) hold  { return h.with(func(h *hold) { h.Fence = fence }) }

// releasedOn has Release return nil at the hold's end.
func (h hold) releasedOn(p proof) hold {
	return h.with(func(h *hold) { h.Releasing, h.Returned, h.Released, h.Proof = h.Until, h.Until, true, p })
}

var restart = amnesties{{span: span{100, 110}}}

func TestTheCheckerJudgesWhoHeldALockWhen(t *testing.T) {
	vanish := func(h *hold) { h.Vanished = h.Until }
	resume := func(h *hold) { h.Resumes = "detached" }
	outlive := func(h *hold) { h.Outlived = h.Until + 2 }
	slowRestart := amnesties{{span{100, 110}, 10}}
	for name, m := range map[string]madeUp{
		"one after another":           {holds: []hold{held(1, 1, 5), held(1, 5, 9)}},
		"two at once":                 {holds: []hold{held(1, 1, 5), held(1, 4, 9)}, want: []rule{overlap}},
		"two names at once":           {holds: []hold{held(1, 1, 5), {Name: "b", Limit: 1, From: 2, Until: 4}}},
		"two within a long one":       {holds: []hold{held(1, 1, 9), held(1, 2, 3), held(1, 4, 5)}, want: []rule{overlap, overlap}},
		"over before it was seen":     {holds: []hold{held(1, 1, 9), held(1, 4, 0)}},
		"a full semaphore":            {holds: []hold{held(2, 1, 9), held(2, 2, 4), held(2, 5, 9)}},
		"an overfull semaphore":       {holds: []hold{held(2, 1, 9), held(2, 2, 6), held(2, 5, 9)}, want: []rule{overlap}},
		"three readers":               {holds: []hold{held(anyNumber, 1, 9), held(anyNumber, 2, 9), held(anyNumber, 3, 9)}},
		"a writer beside a reader":    {holds: []hold{held(anyNumber, 1, 9), held(1, 2, 6)}, want: []rule{overlap}},
		"a share beside an exclusive": {holds: []hold{held(1, 1, 9), held(2, 2, 6)}, want: []rule{overlap}},

		"overlap after a revocation":  {holds: []hold{held(1, 1, 9).revokedAt(3), held(1, 4, 6)}},
		"overlap before a revocation": {holds: []hold{held(1, 1, 9).revokedAt(5), held(1, 4, 6)}, want: []rule{overlap}},

		"overlap before a restart":             {[]hold{held(1, 90, 99), held(1, 95, 99)}, restart, []rule{overlap}},
		"overlap from before a restart":        {[]hold{held(1, 90, 105), held(1, 95, 105)}, restart, []rule{overlap}},
		"overlap around a restart":             {[]hold{held(1, 99, 119), held(1, 111, 130)}, restart, nil},
		"overlap outlasting a restart":         {[]hold{held(1, 99, 121), held(1, 111, 130)}, restart, []rule{overlap}},
		"both asked for after a restart":       {[]hold{held(1, 112, 115).askedAt(111), held(1, 113, 116).askedAt(111)}, restart, []rule{overlap}},
		"overlap around a restart after a TTL": {[]hold{held(1, 99, 119), held(1, 111, 130)}, slowRestart, []rule{overlap}},

		"rising fences":            {holds: []hold{held(1, 1, 2).fenced(1), held(1, 3, 4), held(1, 5, 6).fenced(2)}},
		"a repeated fence":         {holds: []hold{held(1, 1, 2).fenced(1), held(1, 3, 4).fenced(1)}, want: []rule{fenceOrder}},
		"an old fence seen late":   {holds: []hold{held(1, 5, 6).fenced(2), held(1, 7, 3).fenced(1)}},
		"a restart lowers a fence": {[]hold{held(1, 91, 92).fenced(2), held(1, 112, 113).fenced(1).askedAt(111)}, restart, []rule{fenceOrder}},

		"a key that went early":         {holds: []hold{held(1, 1, 2).with(vanish)}, want: []rule{vanished}},
		"a key that was revoked":        {holds: []hold{held(1, 1, 3).with(vanish).revokedAt(2)}},
		"a key lost during its release": {[]hold{held(1, 95, 99).with(func(h *hold) { h.Vanished = 102 })}, restart, nil},
		"a key lost in a restart":       {[]hold{held(1, 99, 105).with(vanish)}, restart, nil},

		"one Resume wins":           {holds: []hold{held(1, 1, 2), held(1, 2, 3).with(resume)}},
		"two Resumes win, in turns": {holds: []hold{held(1, 1, 2).with(resume), held(1, 3, 4).with(resume)}, want: []rule{twoWinners}},

		"a late context":               {holds: []hold{held(1, 1, 5).with(outlive)}, want: []rule{outlived}},
		"a late context in a restart":  {[]hold{held(1, 99, 105).with(outlive)}, restart, []rule{outlived}},
		"a late context, lock retaken": {holds: []hold{held(1, 1, 5).with(outlive), held(1, 6, 9)}, want: []rule{overlap, outlived}},
	} {
		t.Run(name, func(t *testing.T) { m.check(t) })
	}
}

func TestTheCheckerJudgesANilFromRelease(t *testing.T) {
	revoked, rival := held(1, 1, 9).revokedAt(2), held(1, 3, 4)
	forgotten, lateRival := held(1, 99, 115), held(1, 111, 112)
	survivor, doomedRival := held(1, 99, 200), held(1, 103, 105)
	share := held(2, 1, 9).revokedAt(2).releasedOn(confirmed)
	tooLate := func(h *hold) { h.Overdue = true }
	stray := func(h *hold) { h.Stray = true }
	for name, c := range map[string]struct {
		madeUp
		counted []string // of the rows for excuses
	}{
		"confirmed":                {madeUp: madeUp{holds: []hold{held(1, 1, 2).releasedOn(confirmed), rival}}},
		"not confirmed":            {madeUp: madeUp{holds: []hold{held(1, 1, 2).releasedOn(noProof)}, want: []rule{unconfirmed}}},
		"after the lease":          {madeUp: madeUp{holds: []hold{held(1, 1, 2).releasedOn(lostReply).with(tooLate)}, want: []rule{overdue}}},
		"retaken":                  {madeUp: madeUp{holds: []hold{revoked.releasedOn(noProof), rival}, want: []rule{hiddenLoss}}},
		"retaken, yet confirmed":   {madeUp: madeUp{holds: []hold{revoked.releasedOn(confirmed), rival}, want: []rule{hiddenLoss}}},
		"a semaphore with room":    {madeUp: madeUp{holds: []hold{share, held(2, 3, 4), held(2, 5, 6)}}},
		"a semaphore that is full": {madeUp: madeUp{holds: []hold{share, held(2, 3, 6), held(2, 5, 6)}, want: []rule{hiddenLoss}}},

		"a lost reply":          {madeUp{holds: []hold{held(1, 1, 2).releasedOn(lostReply)}}, []string{lostReplyRow}},
		"a lost reply, retaken": {madeUp{holds: []hold{revoked.releasedOn(lostReply), rival}}, []string{lostReplyRow, hiddenByLostReplyRow}},
		"a replaced master says released": {
			madeUp{[]hold{forgotten.releasedOn(confirmed), lateRival}, restart, nil}, []string{hiddenByLostWriteRow},
		},
		"a hold outlasts a rival that was lost": {
			madeUp{[]hold{survivor.releasedOn(confirmed), doomedRival}, restart, nil}, []string{hiddenByLostWriteRow},
		},
		"a rival from before a restart was not lost in it": {
			madeUp: madeUp{[]hold{held(1, 50, 200).releasedOn(confirmed), held(1, 60, 105)}, restart, []rule{overlap, hiddenLoss}},
		},
		"a lost rival excuses no later one": {
			madeUp{[]hold{survivor.releasedOn(confirmed), doomedRival, held(1, 150, 155)}, restart, []rule{overlap}}, []string{hiddenByLostWriteRow},
		},
		"a lost rival excuses no revocation": {
			madeUp: madeUp{[]hold{survivor.revokedAt(140).releasedOn(confirmed), doomedRival}, restart, []rule{hiddenLoss}},
		},
		"a lost rival excuses no nil that the servers did not give": {
			madeUp: madeUp{[]hold{survivor.releasedOn(noProof), doomedRival}, restart, []rule{hiddenLoss}},
		},
		"a rival that outlasts a restart was not lost in it": {
			madeUp: madeUp{[]hold{survivor.releasedOn(confirmed), held(1, 103, 150)}, restart, []rule{overlap, hiddenLoss}},
		},
		"a share that was lost in a restart takes no room": {
			madeUp{[]hold{held(2, 99, 116), held(2, 112, 200).askedAt(111).releasedOn(confirmed), held(2, 113, 114).askedAt(111)}, restart, nil},
			[]string{hiddenByLostWriteRow},
		},
		"a share that outlasts a restart was not lost in it": {
			madeUp: madeUp{
				[]hold{held(2, 99, 150), held(2, 112, 200).askedAt(111).releasedOn(confirmed), held(2, 113, 114).askedAt(111)},
				restart, []rule{hiddenLoss},
			},
		},
		"a late acquire takes a revoked lock back": {
			madeUp{holds: []hold{revoked.releasedOn(confirmed).with(stray), rival}}, []string{hiddenByStrayRow},
		},
		"a late acquire excuses no nil that the servers did not give": {
			madeUp: madeUp{holds: []hold{revoked.releasedOn(noProof).with(stray), rival}, want: []rule{hiddenLoss}},
		},
		"a restart excuses no nil that the servers did not give": {
			madeUp: madeUp{[]hold{forgotten.releasedOn(noProof), lateRival}, restart, []rule{hiddenLoss}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := c.check(t)
			for _, row := range []string{lostReplyRow, hiddenByLostReplyRow, hiddenByLostWriteRow, hiddenByStrayRow} {
				if want := slices.Contains(c.counted, row); (got[row] == 1) != want {
					t.Errorf("%q: got %d, want it counted: %v", row, got[row], want)
				}
			}
		})
	}
}

func TestAHoldIsContendedOnlyIfItHadToWait(t *testing.T) {
	for name, c := range map[string]struct {
		holds []hold
		want  int
	}{
		"asked while held":    {[]hold{held(1, 1, 5), held(1, 6, 7).askedAt(4)}, 1},
		"asked when free":     {[]hold{held(1, 1, 5), held(1, 7, 8).askedAt(6)}, 0},
		"a share with room":   {[]hold{held(2, 1, 5), held(2, 3, 4).askedAt(2)}, 0},
		"a share that waited": {[]hold{held(2, 1, 5), held(2, 2, 9), held(2, 6, 7).askedAt(3)}, 1},
	} {
		if got := (madeUp{holds: c.holds}).check(t)[contendedRow]; got != c.want {
			t.Errorf("%s: %d contended, want %d", name, got, c.want)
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

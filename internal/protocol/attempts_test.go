package protocol

import (
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/clocktest"
)

var (
	sent, deadline = time.Unix(20, 0), time.Unix(10, 0)

	sentOnce   = Attempts{Sent: sent}
	lostInTime = Attempts{Sent: sent, Unanswered: deadline.Add(-time.Nanosecond)}
	lostLate   = Attempts{Sent: sent, Unanswered: deadline}
	refused    = Attempts{Sent: sent, MayHaveWritten: true}
)

func TestWhatTheAttemptsOfAnAcquireMean(t *testing.T) {
	for name, c := range map[string]struct {
		result        Result[Verdict]
		footprint     Footprint
		heldByAnother bool
		refreshedAt   time.Time
	}{
		"granted":                  {result: Result[Verdict]{Verdict{Granted: true}, nil, sentOnce}, footprint: HoldOrPlace},
		"held":                     {result: Result[Verdict]{Verdict{}, nil, sentOnce}, heldByAnother: true},
		"held, after a lost reply": {result: Result[Verdict]{Verdict{}, nil, lostInTime}, footprint: HoldOrPlace},
		"queued":                   {Result[Verdict]{Verdict{Queued: true}, nil, sentOnce}, HoldOrPlace, true, sent},
		"queued, after a lost one": {result: Result[Verdict]{Verdict{Queued: true}, nil, lostInTime}, footprint: HoldOrPlace},
		"never sent":               {result: Result[Verdict]{Err: ErrUnavailable}},
		"never answered":           {result: Result[Verdict]{Verdict{}, ErrUnavailable, lostInTime}, footprint: HoldOrPlace},
		"failed halfway":           {result: Result[Verdict]{Verdict{}, ErrUnavailable, refused}, footprint: HoldOrPlace},
		"on too few servers":       {result: Result[Verdict]{Verdict{Partial: true}, ErrUnavailable, sentOnce}, footprint: PartialGrant},
	} {
		footprint, heldByAnother, refreshedAt := FootprintOf(c.result), HeldByAnother(c.result), RefreshedAt(c.result)
		if footprint != c.footprint || heldByAnother != c.heldByAnother || !refreshedAt.Equal(c.refreshedAt) {
			t.Errorf("%s: footprint %v, held by another %v, refreshed at %v", name, footprint, heldByAnother, refreshedAt)
		}
	}
}

func TestWhenAGrantMayKeepItsPlace(t *testing.T) {
	withoutQueue := func(a Attempts) Attempts {
		a.FellBack = true
		return a
	}
	granted := Verdict{Granted: true}
	for name, c := range map[string]struct {
		result             Result[Verdict]
		placedBefore, want bool
	}{
		"with the queue":            {Result[Verdict]{granted, nil, lostInTime}, true, false},
		"never placed":              {Result[Verdict]{granted, nil, withoutQueue(sentOnce)}, false, false},
		"placed before":             {Result[Verdict]{granted, nil, withoutQueue(sentOnce)}, true, true},
		"after a lost reply":        {Result[Verdict]{granted, nil, withoutQueue(lostInTime)}, false, true},
		"after a failure halfway":   {Result[Verdict]{granted, nil, withoutQueue(refused)}, false, true},
		"refused without the queue": {Result[Verdict]{Verdict{}, nil, withoutQueue(sentOnce)}, true, false},
	} {
		if got := KeptPlace(c.result, c.placedBefore); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhatTheAttemptsOfAReleaseOrAReapMean(t *testing.T) {
	for name, c := range map[string]struct {
		result                             Result[bool]
		freed, mayHaveFreed, mayHaveReaped bool
	}{
		"yes":                           {Result[bool]{true, nil, sentOnce}, true, true, true},
		"yes, after a late lost reply":  {Result[bool]{true, nil, lostLate}, true, true, true},
		"no":                            {Result[bool]{false, nil, sentOnce}, false, false, false},
		"no, after a timely lost reply": {Result[bool]{false, nil, lostInTime}, true, true, true},
		"no, after a late lost reply":   {Result[bool]{false, nil, lostLate}, false, true, true},
		"no, after a refusal":           {Result[bool]{false, nil, refused}, false, false, true},
		"never answered":                {Result[bool]{false, ErrUnavailable, lostInTime}, false, false, false},
	} {
		freed, mayHaveFreed, mayHaveReaped := Freed(c.result, deadline), MayHaveFreed(c.result), MayHaveReaped(c.result)
		if freed != c.freed || mayHaveFreed != c.mayHaveFreed || mayHaveReaped != c.mayHaveReaped {
			t.Errorf("%s: freed %v, may have freed %v, may have reaped %v", name, freed, mayHaveFreed, mayHaveReaped)
		}
	}
}

func TestALostReplyIsNoExcuseIfASuspensionHasPassedTheDeadline(t *testing.T) {
	now := time.Now()
	if Freed(Result[bool]{Attempts: Attempts{Unanswered: now}}, clocktest.BeforeSuspension(now.Add(time.Minute), time.Hour)) {
		t.Error("the release was excused")
	}
}

func TestWhatAFailedResumeGivesBack(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	for name, c := range map[string]struct {
		known  time.Time
		result Result[Verdict]
		want   Detached
	}{
		"found free":              {late, Result[Verdict]{}, Detached{}},
		"outvoted":                {late, Result[Verdict]{Answer: Verdict{Holder: Holder{Token: "racer"}}}, Detached{Token: "old", Expiry: late, Outvoted: true}},
		"granted too late":        {time.Time{}, Result[Verdict]{Answer: Verdict{Granted: true, OldExpiry: late}}, Detached{Token: "old", Expiry: late}},
		"split":                   {early, Result[Verdict]{Answer: Verdict{OldExpiry: late}, Err: ErrUnavailable}, Detached{Token: "old", Expiry: late}},
		"split, on a repeat":      {late, Result[Verdict]{Answer: Verdict{OldExpiry: early}, Err: ErrUnavailable}, Detached{Token: "old", Expiry: late}},
		"no server told the time": {time.Time{}, Result[Verdict]{Err: ErrUnavailable}, Detached{Token: "old"}},
	} {
		if got := (Detached{Token: "old", Expiry: c.known}).After(c.result); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

//go:build unix

package faultrun

import (
	"errors"
	"testing"

	"github.com/lualock/lualock"
)

// These two break no rule.
var (
	closedResume = ambushReport{
		ambush: ambush{Kind: "Close", Close: true}, Call: span{90, 95}, Sprung: 92, Result: resultOf(lualock.ErrClosed),
		Finished: 97, LeaseEnd: 120, Promised: 150, Expires: 150,
	}
	closedGroup = ambushReport{
		ambush: ambush{Group: true, Close: true}, Call: span{90, 95}, Sprung: 92, Result: resultOf(lualock.ErrClosed),
		Closing: span{93, 97}, Inspected: true,
	}
)

func TestTheCheckerJudgesAnAmbushedCall(t *testing.T) {
	type report = ambushReport
	lost, unavailable := resultOf(lualock.ErrLost), resultOf(lualock.ErrUnavailable)
	inDoubt, left := resultOf(errors.Join(lualock.ErrClosed, lualock.ErrUnavailable)), []lualock.Token{"token"}
	for name, c := range map[string]struct {
		report
		change func(*report)
		want   rule
		judged bool
	}{
		"resumed after Close":       {closedResume, func(*report) {}, "", true},
		"lost after Close":          {closedResume, func(a *report) { a.Final = lost }, notGivenBack, true},
		"lost after an outage":      {closedResume, func(a *report) { a.Result, a.Final = unavailable, lost }, notGivenBack, true},
		"lost to its own success":   {closedResume, func(a *report) { a.Result, a.Final = lost, lost }, notGivenBack, true},
		"lost after Close in doubt": {closedResume, func(a *report) { a.Result, a.Final = inDoubt, lost }, "", false},
		"lost after the lease":      {closedResume, func(a *report) { a.Final, a.LeaseEnd = lost, 96 }, "", false},
		"lost before a restart":     {closedResume, func(a *report) { a.Final, a.Finished = lost, 99 }, notGivenBack, true},
		"lost in a restart":         {closedResume, func(a *report) { a.Final, a.Finished = lost, 101 }, "", false},
		"no patience":               {closedResume, func(a *report) { a.Final = unavailable }, gaveUp, true},
		"back for too short a time": {closedResume, func(a *report) { a.Expires-- }, cutShort, true},
		"its time was not seen":     {closedResume, func(a *report) { a.Expires = 0 }, "", true},
		"never set up":              {closedResume, func(a *report) { a.Call = span{} }, "", false},

		"nothing left":            {closedGroup, func(*report) {}, "", true},
		"a key left":              {closedGroup, func(a *report) { a.Left = left }, groupLeftKeys, true},
		"a key left after a loss": {closedGroup, func(a *report) { a.Result, a.Left = lost, left }, groupLeftKeys, true},
		"a key left in a restart": {closedGroup, func(a *report) { a.Left, a.Closing.Until = left, 101 }, "", false},
		"Close timed out":         {closedGroup, func(a *report) { a.Left, a.Closing.From = left, 97-commandTimeout }, "", false},
		"not all names were seen": {closedGroup, func(a *report) { a.Inspected = false }, "", false},
		"a revoked member":        {closedGroup, func(a *report) { a.Result, a.KeptRevoked = result{}, true }, lostMember, true},
		"a later name seen":       {closedGroup, func(a *report) { a.Later = left }, deadlock, true},
		"seen after a slow try":   {closedGroup, func(a *report) { a.Later, a.Call.From = left, -commandTimeout }, "", true},
		"a later name kept":       {closedGroup, func(a *report) { a.Result, a.KeptLater = result{}, true }, deadlock, true},
	} {
		c.change(&c.report)
		if got, judged := c.check(restart); got != c.want || judged != c.judged {
			t.Errorf("%s: got %q, judged: %v; want %q, %v", name, got, judged, c.want, c.judged)
		}
	}
}

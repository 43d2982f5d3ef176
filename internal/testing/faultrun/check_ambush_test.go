//go:build unix

package faultrun

import (
	"slices"

	"github.com/lualock/lualock"
)

func (r *run) countAmbushes(c counts) {
	for _, a := range r.history.ambushes {
		_, judged := r.checkAmbush(a)
		c.addIf(a.landed(), landedRow+a.Kind)
		c.addIf(a.landed() && judged, ambushJudgedRow+a.Kind)
	}
}

// checkAmbush checks one ambush, but ignores the locks that a stray may have taken. The manual states that limit: an
// acquire that arrives after its own second attempt can take a lock that nobody owns.
func (r *run) checkAmbush(a ambushReport) (broken rule, judged bool) {
	a.Left = slices.DeleteFunc(slices.Clone(a.Left), func(token lualock.Token) bool {
		return r.ledgers[a.Worker].strays.mayHaveRunAfter(token, a.Sprung)
	})
	return a.check(r.amnesties)
}

// landed reports whether the fault began after the call had sent its command, and before the call returned.
func (a ambushReport) landed() bool {
	return a.Sprung != 0 && a.Call.meets(span{a.Sprung, a.Sprung}) && (!a.Close || a.Result.Closed)
}

// check returns the rule that is broken, if any. judged is false if a fault would have excused a breach,
// whether or not there was one.
func (a ambushReport) check(amnesties amnesties) (broken rule, judged bool) {
	during := span{a.Call.From, max(a.Call.Until, a.Finished, a.Closing.Until)}
	switch {
	case a.Call == span{}, slices.ContainsFunc(amnesties, func(s amnesty) bool { return s.meets(during) }):
		return "", false
	case a.Group:
		return a.checkGroup()
	default:
		return a.checkResume()
	}
}

// checkResume relies on this: nobody else has the token, so as long as the lease lasts the last Resume must win.
func (a ambushReport) checkResume() (broken rule, judged bool) {
	switch {
	case a.Result.Closed && a.Result.Unavailable, a.Finished >= a.LeaseEnd:
		return "", false
	case a.Final.Lost:
		return notGivenBack, true
	case a.Final != result{}:
		return gaveUp, true
	case a.Expires != 0 && a.Expires < a.Promised:
		return cutShort, true
	default:
		return "", true
	}
}

func (a ambushReport) checkGroup() (broken rule, judged bool) {
	switch {
	case a.KeptRevoked:
		return lostMember, true
	// After a longer silence the client dials again, so the second command could be a repeat of the first try.
	case a.KeptLater, len(a.Later) > 0 && a.landed() && a.Sprung-a.Call.From < commandTimeout/4:
		return deadlock, true
	case a.Result == result{}:
		return "", true
	case a.Closing.Until-a.Closing.From >= commandTimeout: // Close gives up on a server that is this slow
		return "", false
	case len(a.Left) > 0:
		return groupLeftKeys, true
	default:
		return "", a.Inspected
	}
}

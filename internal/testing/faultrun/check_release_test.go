//go:build unix

package faultrun

import (
	"slices"

	"github.com/lualock/lualock"
)

// checkReleases judges what Release returned. A nil says that the hold lasted
// until the call, so that nobody else can have had the lock.
func (v *verdict) checkReleases(holds []hold, a amnesties) {
	retaken := retakings(holds)
	v.counts[retakenRow] += len(retaken)
	for _, h := range holds {
		if !h.Released {
			continue
		}
		b, wasRetaken := retaken[h.Token]
		switch {
		case h.Overdue:
			v.violations = append(v.violations, breach{overdue, h.Releasing, []hold{h}})
		case h.Proof == lostReply:
			v.counts[lostReplyRow]++
			if wasRetaken {
				v.counts[hiddenByLostReplyRow]++
			}
		case wasRetaken && h.Proof == confirmed && a.excuse(b):
			// A replaced master still had the hold, or a quorum had two majorities.
			v.counts[hiddenByLostWriteRow]++
		case wasRetaken && h.Proof == confirmed && h.Revoked == 0 && a.coverRival(b):
			// A rival's grant was the lost write, and this hold was renewed long after.
			// It was trusted throughout, so any later rival is judged as an overlap.
			v.counts[hiddenByLostWriteRow]++
		case wasRetaken && h.Proof == confirmed && h.Revoked != 0 && h.Stray:
			// The stray took the lock back for the token, once the other holder had gone.
			v.counts[hiddenByStrayRow]++
		case wasRetaken:
			v.violations = append(v.violations, b)
		case h.Proof == noProof:
			v.violations = append(v.violations, breach{unconfirmed, h.Releasing, []hold{h}})
		}
	}
}

// coverRival reports whether a lost write can explain a retaking. It must explain the hold that was one too many, from
// the retaking until that hold's end. That is the newest hold or, in a semaphore, possibly an earlier share.
func (a amnesties) coverRival(retaking breach) bool {
	crowd, at := retaking.holds, retaking.newcomer().From
	for i := 1; i < len(crowd); i++ {
		wasOneTooMany := i == len(crowd)-1 || admits(slices.Delete(slices.Clone(crowd), i, i+1))
		if wasOneTooMany && a.cover(crowd[i], at) && a.cover(crowd[i], crowd[i].safeUntil()) {
			return true
		}
	}
	return false
}

// retakings finds the holds that were retaken: the server granted the lock to someone else while their holders still
// trusted them and had not released. For each, it returns the breach to report if its Release returned nil.
func retakings(holds []hold) map[lualock.Token]breach {
	found := map[lualock.Token]breach{}
	var unreleased []hold
	next := 0
	for present := range arrivals(holds) {
		newcomer := present[len(present)-1]
		for ; holds[next].Token != newcomer.Token; next++ {
			// A token that was revoked before its grant was seen may have been granted again since.
			if h := holds[next]; !h.Overdue && (h.Revoked == 0 || h.Revoked > h.From) {
				unreleased = append(unreleased, h)
			}
		}
		unreleased = slices.DeleteFunc(unreleased, func(h hold) bool {
			if h.Releasing <= newcomer.From {
				return true
			}
			others := slices.DeleteFunc(slices.Clone(present), func(p hold) bool { return p.Token == h.Token })
			crowd := append([]hold{h}, others...)
			if admits(crowd) {
				return false
			}
			found[h.Token] = breach{hiddenLoss, h.Releasing, crowd}
			return true
		})
	}
	return found
}

package protocol

import (
	"errors"
	"time"

	"github.com/lualock/lualock/internal/clock"
)

// A request may be sent several times, and only the last attempt's answer is
// seen. An earlier attempt whose reply was lost may have run all the same. The wire
// only records such facts, in Attempts. This file decides what they mean for a lock.

// Footprint is what an acquire or a resume may have left on the server under its token.
// The values are in order: the footprint of several results is the greatest of them.
type Footprint int

const (
	// NoFootprint means that there is certainly nothing to clean up.
	NoFootprint Footprint = iota
	// StrayGrant means that a majority of a quorum has refused for good, as with a wrong
	// password. The token may have a grant on the other servers, but that keeps nobody out.
	StrayGrant
	// HoldOrPlace means that the token may have a hold or a place. Asking again finds it.
	HoldOrPlace
	// PartialGrant means that the token may have a grant on only some servers. Unless
	// the verdict is taken up, that grant keeps others out for nothing.
	PartialGrant
)

// FootprintOf tells what must be released if the caller does not end up holding the lock.
func FootprintOf(r Result[Verdict]) Footprint {
	switch {
	case r.Answer.Partial && r.Err != nil && !errors.Is(r.Err, ErrUnavailable) && !r.InDoubt():
		return StrayGrant
	case r.Answer.Partial:
		return PartialGrant
	case r.Answer.Granted, r.Answer.Queued, r.InDoubt():
		return HoldOrPlace
	default:
		return NoFootprint
	}
}

// HeldByAnother reports whether a Quick acquire shows that someone else has the
// lock. If it was sent twice, it may have been refused by its own first attempt's key.
func HeldByAnother(r Result[Verdict]) bool { return r.Err == nil && !r.Answer.Granted && !r.InDoubt() }

// RefreshedAt returns a time before which the server cannot have seen an acquire's
// Place, so that a hand-off to that place cannot be older. It is zero if we do not know:
// an earlier attempt may have been handed the lock, for a lease that has since run out.
func RefreshedAt(r Result[Verdict]) time.Time {
	if !r.Answer.Queued || r.InDoubt() {
		return time.Time{}
	}
	return r.Sent
}

// KeptPlace reports whether an acquire that asked for a Place was granted, and may have left
// that place in the queue. A grant removes it, unless the request had to go without the queue.
// placedBefore says whether an earlier request may have taken a place for the token.
func KeptPlace(r Result[Verdict], placedBefore bool) bool {
	return r.Answer.Granted && r.FellBack && (placedBefore || r.InDoubt())
}

// Freed reports whether a release ended a hold that was trusted until the given time.
//
// A release that finds no hold usually means that the lock was lost. But if an
// earlier attempt got no answer, that attempt may have freed it. We accept this
// excuse only if the attempt left while the hold was still trusted. An attempt
// that the server refused is no excuse: it shows nothing about who held the lock.
func Freed(r Result[bool], trustedUntil time.Time) bool {
	return MayHaveFreed(r) && (r.Answer || clock.Before(r.Unanswered, trustedUntil))
}

// MayHaveFreed is [Freed] for a hold whose deadline is not known.
func MayHaveFreed(r Result[bool]) bool { return r.Err == nil && (r.Answer || !r.Unanswered.IsZero()) }

// MayHaveReaped reports whether any attempt of a reap may have deleted the key.
func MayHaveReaped(r Result[bool]) bool { return r.Err == nil && (r.Answer || r.InDoubt()) }

// After returns what a resume with this result must give back if it is withdrawn.
//
// If the lock was found free, that is nothing: the hold is gone, and a part of it on a minority
// of servers would only be in the way. Otherwise it is the hold, until the latest expiry that
// a server has told of.
func (d Detached) After(r Result[Verdict]) Detached {
	d.Outvoted = r.Err == nil && !r.Answer.Granted
	switch {
	case d.Outvoted && r.Answer.Holder.Token == "":
		return Detached{}
	case r.Answer.OldExpiry.After(d.Expiry):
		d.Expiry = r.Answer.OldExpiry
	}
	return d
}

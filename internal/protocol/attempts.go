package protocol

import (
	"errors"
	"time"

	"github.com/lualock/lualock/internal/clock"
)

// A request may be sent several times, and we see only the last attempt's answer. An earlier attempt may have run even though
// its reply was lost. The wire only records such facts, in Attempts. This file decides what they mean for a lock.

// Footprint is what an acquire or a resume may have left on the server under its token.
// The values are in order: the footprint of several results is the greatest of them.
type Footprint int

const (
	// NoFootprint means that there is certainly nothing to clean up.
	NoFootprint Footprint = iota
	// StrayGrant means that a majority of a quorum has refused permanently, as with a wrong password. The token may
	// have a grant on the other servers, but that keeps nobody out.
	StrayGrant
	// HoldOrPlace means that the token may have a hold or a place. Another request with the same token will find it.
	HoldOrPlace
	// PartialGrant means that the token may have a grant on only some servers. Unless the caller ends up holding
	// the lock, that grant only keeps others out, and must be withdrawn.
	PartialGrant
)

// FootprintOf returns what must be withdrawn if the caller does not end up holding the lock.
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

// RefreshedAt returns the earliest time at which the server can have seen an acquire's Place. The lease of a
// hand-off to that place cannot have begun earlier.
//
// It returns zero if we do not know. That includes a request with an attempt in doubt: the lock may have been
// handed off to that earlier attempt, for a lease that has since run out.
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
// A release that finds no hold usually means that the lock was lost. But if an earlier attempt got no answer, that
// attempt may have freed the lock. We assume that it did only if it was sent while the hold was still trusted. An
// attempt that the server answered with an error does not count, since it shows nothing about who held the lock.
func Freed(r Result[bool], trustedUntil time.Time) bool {
	return MayHaveFreed(r) && (r.Answer || clock.Before(r.Unanswered, trustedUntil))
}

// MayHaveFreed is [Freed] for a hold whose deadline is not known.
func MayHaveFreed(r Result[bool]) bool { return r.Err == nil && (r.Answer || !r.Unanswered.IsZero()) }

// MayHaveReaped reports whether any attempt of a reap may have deleted the key.
func MayHaveReaped(r Result[bool]) bool { return r.Err == nil && (r.Answer || r.InDoubt()) }

// After updates d with the result of a resume. It returns what the resume must give back if it is withdrawn.
//
// If the lock was found free, there is nothing to give back. The hold is gone, and a remainder of it on a minority
// of servers would only block others. Otherwise the hold must be given back, until the latest expiry that any
// server has reported.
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

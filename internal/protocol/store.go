// Package protocol is the boundary between locks and servers. The root package gives a [Store] typed requests and
// gets typed results. [Deployment] is the Store that turns them into the commands of docs/protocol.md and sends
// them over the wire.
package protocol

import (
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/wire"
)

// Store is where locks are kept. It is safe for concurrent use.
//
// A request is harmless to repeat, and a Store may send it several times within
// one command timeout. The times in a request are absolute, so that a later
// attempt reaches no further than the first. A request's Scope is optional.
//
// Requests may overtake each other. Before you release or withdraw a token, cancel the Scope of
// its other requests, so that none is sent again afterwards. An attempt that is
// already on its way may use another connection, so also wait for the result of
// a request that could take the lock.
type Store interface {
	// Acquire takes a lock, or else takes or refreshes a place in its queue.
	Acquire(AcquireRequest) Call[Verdict]
	// Resume moves a hold to a new token.
	Resume(ResumeRequest) Call[Verdict]
	// Extend answers whether the token has the hold.
	Extend(ExtendRequest) Call[bool]
	// Release ends a token's hold. Read its result with [Freed].
	Release(ReleaseRequest) Call[bool]
	// Withdraw undoes whatever a failed acquire or resume has left. Its answer matters only after a resume, where
	// true means that the old token is known to have its hold again.
	Withdraw(WithdrawRequest) Call[bool]
	// Reap deletes a leaked lock. Read its result with [MayHaveReaped].
	Reap(ReapRequest) Call[bool]
	// Inspect answers who holds a lock and who waits.
	Inspect(InspectRequest) Call[State]
	// Ping does not try again after a failed dial.
	Ping(PingRequest) Call[struct{}]

	// Listen begins to collect the hand-offs to one waiter. A hand-off can
	// overtake the result that confirms the place, so listen before you ask.
	Listen(waiter string) Listener
	// Unreachable reports whether the servers were out of reach when last tried. It sends nothing.
	Unreachable() bool
	// Close fails the requests that remain with ErrClosed, and closes the connections.
	Close()
}

// These types belong to package wire. The aliases spare the root package from importing it.
type (
	// Scope cancels requests that are under way.
	Scope = wire.Scope
	// Options say how a Deployment connects.
	Options = wire.Options
	// Attempts is what is known of the times that a request was sent.
	Attempts = wire.Attempts
	// Alarm logs a lasting problem once when it begins, and once when it ends.
	Alarm = wire.Alarm
)

var (
	// ErrUnavailable marks a transient fault, after which a later request may succeed.
	ErrUnavailable = wire.ErrUnavailable
	// ErrClosed means that the Store was closed.
	ErrClosed = wire.ErrClosed
)

// Result is the end of a request.
type Result[A any] struct {
	// Answer is what the server answered. It is not valid if Err is set.
	Answer A
	// Err matches ErrUnavailable if the fault is transient.
	Err error
	// A lease counts from Sent. The rest of Attempts is for the functions in attempts.go.
	Attempts
}

// Claimant is who asks for a hold, and on what terms.
type Claimant struct {
	Name, Token string
	Lease       time.Duration
	Shared      bool
	Limit       int // of a shared hold; 0 is any number
	Fence       bool
	Replicas    int // a grant counts only once this many have it
}

// AcquireRequest asks for a hold.
type AcquireRequest struct {
	Scope *Scope
	Claimant
	// Place, unless it is zero, is taken or refreshed if the lock is held.
	Place Place
	// Quick asks only whether the name is free, which costs the server less. It is
	// for an exclusive hold with no fence, replicas or place. A refusal names no holder.
	Quick bool
	// FailFast makes a failed dial, or any second fault, final. A quorum sets it for its members.
	FailFast bool
	// Stage and WantedBy decide what goes first, and what is not sent at all, under overload.
	// WantedBy is when the caller will stop waiting, or zero.
	Stage    Stage
	WantedBy time.Time
}

// Stage is how far the caller of an acquire has come. It chooses the request's lane.
type Stage uint8

const (
	// Arriving is a caller that has not been refused yet.
	Arriving Stage = iota
	// Waiting is a caller that has been refused, and asks again.
	Waiting
	// Called is a caller that has received a hand-off message. Until it confirms the hand-off, nobody uses the lock.
	Called
)

// Place is a waiter's place in a lock's queue.
type Place struct {
	Waiter string // as given to Listen; it has no spaces
	// Refresh numbers the waiter's requests from 1. A hand-off names the latest that the server has seen.
	Refresh int
	Lease   time.Duration // the place is lost unless it is refreshed within this time
}

// ResumeRequest asks for the hold that OldToken has. If the Claimant is not
// Shared, a hold of any kind is taken as it is, unless OnlyExclusive is set.
type ResumeRequest struct {
	Scope *Scope
	Claimant
	OldToken      string
	OnlyExclusive bool
	FailFast      bool // as for an acquire
	// OnlyMove says not to renew the hold if the Claimant has it already.
	OnlyMove bool
}

// Verdict answers an acquire or a resume.
type Verdict struct {
	Granted bool
	Fence   int64 // of a grant, if one was asked for
	// Partial means that the token may have a grant that does not count: on too few replicas, or on only some
	// servers of a quorum. A quorum always sets it, since it does not wait for every server. Partial and OldExpiry
	// are valid even if the Result has an error.
	Partial bool
	// OldExpiry is when the hold that a resume moved would have ended, or zero if we do not know.
	OldExpiry time.Time

	Holder   Holder // of a refusal, or a rival that has split a quorum's vote on a resume
	Queued   bool   // the refused acquire has a place
	AskAgain bool   // the lock may have room, but more waiters must first be cleared from its queue
	Mismatch bool   // the resume was refused because the hold is of another kind

	// Kind is the kind of the holds that refused an acquire. It is known only if the acquire has a Place, or is Shared.
	Kind Kind

	// These are known only for an acquire with a Place.
	Handed    bool // the grant confirms an earlier hand-off
	Watched   bool // another waiter will ask when the Holder expires, so this one need not
	BytesRead int  // how much of the key's value the server had to copy
}

// Holder is one hold on a lock.
type Holder struct {
	Token     string        // empty if the key is of a type that is not a lock
	Remaining time.Duration // negative if the key never expires
}

// Kind is a kind of hold. Shared holds admit each other only if they have the same Kind.
type Kind struct {
	Shared bool
	Limit  int // of a shared hold; 0 is any number
}

// String describes the kind to a person, as in "the holder has ...".
func (k Kind) String() string {
	switch {
	case !k.Shared:
		return "an exclusive hold"
	case k.Limit == 0:
		return "a read lock with no limit"
	default:
		return fmt.Sprint("a semaphore with a limit of ", k.Limit)
	}
}

// ExtendRequest asks that a hold last for at least Lease more.
type ExtendRequest struct {
	Scope       *Scope
	Name, Token string
	Lease       time.Duration
	NotAfter    time.Time // unless it is zero, the lease is cut short there
	Replicas    int       // the extension counts only once this many have it
	// RenewBy is set only for a renewal, which no caller waits for. It is the hold's deadline. Renewals are sent in
	// the order of their deadlines, and their command timeout begins only when they are sent.
	RenewBy time.Time
}

// ReleaseRequest ends the hold that Token has.
type ReleaseRequest struct {
	Scope       *Scope
	Name, Token string
	KeepUntil   time.Time // unless it is zero, nobody can take the lock before it
	// TrustedUntil is the hold's deadline, or zero if we do not know it. A quorum
	// needs it to read each member's result as [Freed] does.
	TrustedUntil time.Time
	Shared       bool // the hold is known to be shared; setting this only saves the server some work
}

// WithdrawRequest gives up the hold, the place or the partial grant that Token may have.
type WithdrawRequest struct {
	Scope       *Scope
	Name, Token string
	// Detached, unless it is zero, is the hold that Token tried to resume. It is
	// not freed, but goes back to its old token, so that it can be resumed again.
	Detached Detached
}

// Detached is a hold that waits to be resumed.
type Detached struct {
	Token    string
	Expiry   time.Time     // when the hold would have expired; zero until a server has reported it
	Lease    time.Duration // the TTL of the resume, which stands in for an Expiry that is zero
	Outvoted bool          // a majority of the servers has one other holder
}

// GiveBack returns the request that moves the Detached hold back to its old token, with a lease no longer than
// most. It reports false if there is no such hold, or if the hold would have expired by now.
func (r WithdrawRequest) GiveBack(most time.Duration) (ResumeRequest, bool) {
	left := r.Detached.Lease
	if !r.Detached.Expiry.IsZero() {
		left = time.Until(r.Detached.Expiry)
	}
	back := Claimant{Name: r.Name, Token: r.Detached.Token, Lease: min(left, most)}
	return ResumeRequest{Scope: r.Scope, Claimant: back, OldToken: r.Token, OnlyMove: true}, back.Token != "" && left > 0
}

// ReapRequest deletes a key if it has no TTL, its value is still Value, and the
// server's clock has passed Expiry.
type ReapRequest struct {
	Scope       *Scope
	Name, Value string
	Expiry      time.Time
}

// InspectRequest asks for the State of a lock.
type InspectRequest struct {
	Scope *Scope
	Name  string
}

// State is a lock as the server saw it at one moment.
type State struct {
	Kind
	Holders    []Holder
	HoldersCut bool // there are more
	Waiters    int
	Queue      []Waiter // the first live waiters
	// QueueUnread means that the server refused the queue's key, so that any waiters are unknown.
	QueueUnread bool
}

// Waiter is a live place in a lock's queue.
type Waiter struct {
	Token string
	Kind
	PlaceLeft time.Duration // until it loses its place, unless it asks again
}

// PingRequest asks whether the server answers.
type PingRequest struct {
	Scope *Scope
}

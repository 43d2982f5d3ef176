package protocol

import (
	"time"

	"github.com/lualock/lualock/internal/wire"
)

// This file turns each request into a command; replies.go reads what comes back.
// Names and tokens go out as plain strings, which redigo sends byte for byte.

// laneFor gives an acquire its lane. Under overload, requests that keep or free a lock go before those that ask for a new one.
var laneFor = [...]wire.Lane{Arriving: wire.Ordinary, Waiting: wire.Polling, Called: wire.Urgent}

// Acquire implements [Store].
func (d *Deployment) Acquire(r AcquireRequest) Call[Verdict] {
	request := wire.Request{
		Scope: r.Scope, Key: r.Name, Replicas: r.Replicas, FailFast: r.FailFast, Lane: laneFor[r.Stage], WantedBy: r.WantedBy,
	}
	if r.Quick {
		request.Command, request.Args = "SET", []any{r.Name, r.Token, "NX", "PX", millis(r.Lease)}
		return newCall(d, request, decodeSet)
	}
	args := append(make([]any, 0, 11), 2, r.Name, QueueKey(r.Name))
	if r.Fence {
		args[0], args = 3, append(args, FenceKey(r.Name))
	}
	args = append(args, r.Token, millis(r.Lease), r.limitOr("brief"))
	if r.Place != (Place{}) {
		args = append(args, millis(r.Place.Lease), d.inbox.channel, handOffMessage(r.Place), flagArg(true))
	} else if r.Shared {
		args = append(args, "", "", "", flagArg(true)) // only the detailed reply reports dead waiters ahead, or another limit
	}
	request.Script, request.Args, request.Fallback = d.scripts.Acquire, args, withoutQueue
	return newCall(d, request, decodeAcquire)
}

// Resume implements [Store].
func (d *Deployment) Resume(r ResumeRequest) Call[Verdict] {
	args := []any{1, r.Name}
	if r.Fence {
		args = []any{2, r.Name, FenceKey(r.Name)}
	}
	const details = true // the detailed reply has what we need to give the hold back
	args = append(args, r.Token, millis(r.Lease), r.OldToken, r.limitOr(""), flagArg(details), flagArg(r.OnlyMove), flagArg(r.OnlyExclusive))
	return newCall(d, wire.Request{
		Scope: r.Scope, Key: r.Name, Script: d.scripts.Resume, Args: args, Replicas: r.Replicas, FailFast: r.FailFast, Lane: wire.Urgent,
	}, decodeResume)
}

// Extend implements [Store].
func (d *Deployment) Extend(r ExtendRequest) Call[bool] {
	var lease any = millis(r.Lease)
	if !r.NotAfter.IsZero() {
		lease = millisUntil{r.NotAfter, time.Millisecond, r.Lease}
	}
	lane := wire.Urgent
	if !r.RenewBy.IsZero() {
		lane = wire.Upkeep
	}
	return newCall(d, wire.Request{
		Scope: r.Scope, Key: r.Name, Script: d.scripts.Extend, Args: []any{1, r.Name, r.Token, lease}, Replicas: r.Replicas,
		Lane: lane, WantedBy: r.RenewBy, Merged: d.scripts.MergedExtend,
	}, decodeYesOrNo)
}

// Release implements [Store].
func (d *Deployment) Release(r ReleaseRequest) Call[bool] {
	request := d.releaseRequest(r)
	request.Merged = d.scripts.MergedRelease
	return newCall(d, request, decodeYesOrNo)
}

func (d *Deployment) releaseRequest(r ReleaseRequest) wire.Request {
	args := []any{2, r.Name, QueueKey(r.Name), r.Token}
	if !r.KeepUntil.IsZero() {
		args = append(args, millisUntil{r.KeepUntil, 0, MaxLease})
	} else if r.Shared {
		args = append(args, "") // skips the script's fast path, where a share would count as an error in the server's statistics
	}
	return wire.Request{Scope: r.Scope, Key: r.Name, Script: d.scripts.Release, Args: args, Fallback: withoutQueue, Lane: wire.Urgent}
}

// Withdraw implements [Store].
func (d *Deployment) Withdraw(r WithdrawRequest) Call[bool] {
	if back, ok := r.GiveBack(MaxLease); ok {
		return newCall(d, d.Resume(back).request, decodeGivenBack)
	}
	// A withdrawal is not merged. Most withdrawals answer 0, and a merged call that answers 0 is sent again alone.
	return newCall(d, d.releaseRequest(ReleaseRequest{Scope: r.Scope, Name: r.Name, Token: r.Token}), decodeWithdrawn)
}

// Reap implements [Store].
func (d *Deployment) Reap(r ReapRequest) Call[bool] {
	args := []any{1, r.Name, r.Value, r.Expiry.UnixMilli()}
	return newCall(d, wire.Request{Scope: r.Scope, Key: r.Name, Script: d.scripts.Reap, Args: args}, decodeYesOrNo)
}

// Inspect implements [Store].
func (d *Deployment) Inspect(r InspectRequest) Call[State] {
	args := []any{2, r.Name, QueueKey(r.Name), flagArg(true)}
	return newCall(d, wire.Request{Scope: r.Scope, Key: r.Name, Script: d.scripts.Inspect, Args: args, Fallback: withoutQueue}, decodeState)
}

// Ping implements [Store].
func (d *Deployment) Ping(r PingRequest) Call[struct{}] {
	return newCall(d, wire.Request{Scope: r.Scope, Command: "PING", FailFast: true, Lane: wire.Urgent}, decodeAnything)
}

func newCall[A any](d *Deployment, request wire.Request, decode func(wire.Response) (A, error)) Call[A] {
	return Call[A]{router: d.router, request: request, decode: decode}
}

// withoutQueue gives a script's arguments with its second key, the queue, left
// out. They are the fallback for when that key cannot be used: an ACL forbids it,
// it is in another Cluster slot, or its slot is migrating.
func withoutQueue(args []any) []any {
	if args[0] == 2 {
		return append([]any{1, args[1]}, args[3:]...)
	}
	// The fence key must stay third, so the queue's key cannot be removed. The script takes the lock's name in that
	// position to mean that there is no queue.
	return append([]any{args[0], args[1], args[1]}, args[3:]...)
}

// limitOr returns the script's limit argument: the limit of a shared hold, or ifExclusive for an exclusive one.
// ifExclusive is always a string. Its type is any so that a constant can be passed on without an allocation.
func (c Claimant) limitOr(ifExclusive any) any {
	if !c.Shared {
		return ifExclusive
	}
	return c.Limit
}

func flagArg(set bool) string {
	if set {
		return "1"
	}
	return ""
}

// PlaceLease is how long a waiter may stay silent before it loses its place.
const PlaceLease = 5 * time.Second

// MaxLease is the longest time that a request may ask for.
const MaxLease = 30 * 24 * time.Hour

// millis rounds up, so that the server never keeps a lease for less time than we trust it.
func millis(d time.Duration) int64 {
	return int64((d + time.Millisecond - 1) / time.Millisecond)
}

// millisUntil is a command argument: the time left until end, kept between least and most. redigo computes it each time that
// the command is written. So a command that is delayed or sent again still asks for a lease that ends at end.
type millisUntil struct {
	end         time.Time
	least, most time.Duration
}

func (m millisUntil) RedisArg() any { return millis(min(max(time.Until(m.end), m.least), m.most)) }

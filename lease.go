package lualock

import (
	"context"
	"time"

	"github.com/lualock/lualock/internal/clock"
	"github.com/lualock/lualock/internal/protocol"
)

// maxRenewalPause bounds the pause after a failed renewal.
const maxRenewalPause = 250 * time.Millisecond

// Extend makes the lease last at least ttl from now. It never shortens a lease,
// and does not change the TTL that renewals use.
//
// After [ErrLost] or [ErrReleased] the hold is over. After any other error it
// goes on until [Lock.ValidUntil]. A ttl that reaches past the maximum hold is [ErrInvalid].
func (l *Lock) Extend(ctx context.Context, ttl time.Duration) error {
	return l.extend(ctx, "extend", ttl)
}

func (l *Lock) extend(ctx context.Context, verb string, ttl time.Duration) error {
	if err := checkLease("the TTL", ttl); err != nil {
		return failed(verb, l.name, err)
	}
	if err := l.ended(verb); err != nil {
		return err
	}
	if left := time.Until(l.holdEnd); !l.holdEnd.IsZero() && ttl > left {
		return failed(verb, l.name, invalid("%v reaches past the maximum hold, which has %v left", ttl, left.Round(time.Millisecond)))
	}
	return l.sendExtension(ctx, verb, ttl)
}

// sendExtension asks for a lease of ttl, or for what is left of the maximum hold, and waits for the answer.
func (l *Lock) sendExtension(ctx context.Context, verb string, ttl time.Duration) error {
	if ctx.Err() != nil {
		return failed(verb, l.name, interrupted(ctx, nil))
	}
	start := time.Now()
	// The request gets a child scope. If the caller stops waiting, that cancels this request and not the renewals.
	scope := l.scope.Child()
	call := l.extension(scope, ttl, time.Time{})
	r, late := await(ctx, nil, scope, &call, nil)
	if late != nil {
		return failed(verb, l.name, r.Err)
	}
	l.mu.Lock()
	defer l.unlock()
	return l.extended(verb, r, ttl, start)
}

func (l *Lock) extension(scope *protocol.Scope, ttl time.Duration, renewBy time.Time) protocol.Call[bool] {
	return l.client.store.Extend(protocol.ExtendRequest{
		Scope: scope, Name: l.name, Token: string(l.token), Lease: ttl, NotAfter: l.holdEnd, Replicas: l.terms.replicas, RenewBy: renewBy,
	})
}

// extended updates the lock with the result of an extension. l.mu must be held.
func (l *Lock) extended(verb string, r protocol.Result[bool], ttl time.Duration, start time.Time) error {
	// A loss is final. The holder may already have been told of it, so a late success is ignored.
	if !l.stillHeld() {
		return l.endingError(verb)
	}
	switch {
	case r.Err != nil:
		err := failed(verb, l.name, r.Err)
		l.emit(EventRenew, start, err)
		return err
	case !r.Answer:
		l.emit(EventRenew, start, failed(verb, l.name, errNotOwner))
		l.markLost(errNotOwner)
		return l.ending
	}
	// An extension must never move the deadline closer. We compare the time left by both clocks: after the host was
	// suspended, the old deadline can look later by the monotonic clock and yet be nearer by the wall clock.
	now, until := time.Now(), l.terms.trustUntil(r.Sent, ttl, l.holdEnd)
	if clock.Left(now, until) > clock.Left(now, l.validUntil) {
		l.validUntil = until
	}
	l.emit(EventRenew, start, nil)
	return nil
}

// tick starts a renewal that is due, or ends a hold whose deadline has passed.
// One goroutine calls it for all of a client's locks, so it must not block.
func (l *Lock) tick() {
	l.mu.Lock()
	if !l.stillHeld() {
		l.unlock()
		return
	}
	now, deadline := time.Now(), l.validUntil
	due := l.awaitsRenewal() && !clock.Before(now, l.renewAt)
	l.renewing = l.renewing || due
	l.schedule()
	l.unlock()
	// The callback locks l.mu, and may run before Start returns. So l.mu must be unlocked by now.
	if due {
		call := l.extension(l.scope, l.terms.ttl, deadline)
		call.Start(func(r protocol.Result[bool]) { l.renewed(r, now) })
	}
}

func (l *Lock) renewed(r protocol.Result[bool], start time.Time) {
	l.mu.Lock()
	defer l.unlock()
	err := l.extended("renew", r, l.terms.ttl, start)
	l.renewing = false
	if l.state != held {
		return
	}
	if err == nil {
		l.fault, l.renewAt = nil, r.Sent.Add(l.terms.ttl/3)
	} else {
		if l.fault == nil {
			l.warn("a renewal failed, and will be tried again", err)
		}
		l.fault, l.renewAt = r.Err, time.Now().Add(min(l.terms.ttl/10, maxRenewalPause))
	}
	l.schedule()
}

func (l *Lock) awaitsRenewal() bool { return !l.terms.fixed && !l.renewing }

// schedule sets the next tick: the next renewal, or else the deadline. l.mu must
// be held, unless no other goroutine knows of the lock yet.
func (l *Lock) schedule() {
	next := l.validUntil
	if l.awaitsRenewal() && l.renewAt.Before(next) {
		next = l.renewAt
	}
	l.client.leases.Set(&l.task, next)
}

package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/pipe"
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
	if ctx.Err() != nil {
		return failed(verb, l.name, interrupted(ctx, nil))
	}
	start := time.Now()
	call := l.extension(ttl)
	if err := await(ctx, call, l.client.start(call), nil, nil); err != nil {
		return failed(verb, l.name, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.extended(verb, call, ttl, start)
}

func (l *Lock) extension(ttl time.Duration) *pipe.Call {
	call := extendCall(l.name, l.token, ttl, l.holdEnd)
	call.Urgent, call.Veto, call.Replicas = true, &l.over, l.terms.replicas
	return call
}

// extended acts on the outcome of an extension. l.mu must be held.
func (l *Lock) extended(verb string, call *pipe.Call, ttl time.Duration, start time.Time) error {
	// Loss is final: the holder may have been told, so a late success is ignored.
	if !l.stillHeld() {
		return l.endingError(verb)
	}
	err := ownerReply(call)
	if err == nil {
		if until := l.terms.trustUntil(call.Sent, ttl, l.holdEnd); until.After(l.validUntil) {
			l.validUntil = until
		}
		l.emit(EventRenew, start, nil)
		return nil
	}
	l.emit(EventRenew, start, failed(verb, l.name, err))
	if errors.Is(err, ErrLost) {
		l.giveUp(err)
		return l.ending
	}
	return failed(verb, l.name, err)
}

// tick is called by the scheduler, and must not block.
func (l *Lock) tick() {
	l.mu.Lock()
	if !l.stillHeld() {
		l.mu.Unlock()
		return
	}
	var call *pipe.Call
	if now := time.Now(); l.awaitsRenewal() && !now.Before(l.renewAt) {
		call = l.extension(l.terms.ttl)
		call.Done = func() { l.renewed(call, now) }
		l.renewal = call
	}
	l.schedule()
	l.mu.Unlock()
	if call != nil {
		l.client.servers.Send(call)
	}
}

func (l *Lock) renewed(call *pipe.Call, start time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.extended("renew", call, l.terms.ttl, start)
	l.renewal = nil
	if l.over.Load() {
		return
	}
	if err == nil {
		l.fault, l.renewAt = nil, call.Sent.Add(l.terms.ttl/3)
	} else {
		if l.fault == nil {
			l.client.report.warn(l.values, "a renewal failed, and will be tried again", err)
		}
		l.fault, l.renewAt = errors.Unwrap(err), time.Now().Add(min(l.terms.ttl/10, maxRenewalPause))
	}
	l.schedule()
}

func (l *Lock) awaitsRenewal() bool { return !l.terms.fixed && l.renewal == nil }

// schedule sets the next tick: the next renewal, or else the deadline. l.mu
// must be held, once the lock is shared.
func (l *Lock) schedule() {
	next := l.validUntil
	if l.awaitsRenewal() && l.renewAt.Before(next) {
		next = l.renewAt
	}
	l.client.leases.Set(&l.task, next)
}

// stillHeld also ends a hold whose deadline has passed. After a pause of the
// process, the caller may get here before the scheduler does. l.mu must be held.
func (l *Lock) stillHeld() bool {
	if !l.over.Load() && !time.Now().Before(l.validUntil) {
		l.giveUp(fmt.Errorf("%w: %s", ErrLost, l.whyExpired()))
	}
	return !l.over.Load()
}

func (l *Lock) whyExpired() string {
	if !l.holdEnd.IsZero() && !l.validUntil.Before(l.terms.trustUntil(l.holdEnd, l.terms.ttl, l.holdEnd)) {
		return fmt.Sprintf("it reached its maximum hold of %v", l.terms.maxHold)
	}
	if l.terms.fixed {
		return "its fixed lease ran out"
	}
	fault := l.fault
	if l.renewal != nil {
		fault = cmp.Or(outage(l.renewal), fault)
	}
	if fault == nil {
		return "no renewal was confirmed in time"
	}
	return "no renewal was confirmed in time: " + fault.Error()
}

// ended returns nil while the lock is held.
func (l *Lock) ended(verb string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stillHeld() {
		return nil
	}
	return l.endingError(verb)
}

func (l *Lock) endingError(verb string) error {
	if errors.Is(l.ending, ErrLost) {
		return l.ending
	}
	return failed(verb, l.name, l.ending)
}

// lose ends the hold as lost, and reports false if it was over already.
func (l *Lock) lose(why error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.over.Load() {
		return false
	}
	l.giveUp(why)
	return true
}

// giveUp ends a hold that is not yet over as lost. l.mu must be held.
func (l *Lock) giveUp(why error) {
	l.end(failed("hold", l.name, why))
	l.reportLoss(l.ending)
	l.client.busy.Done()
}

func (l *Lock) reportLoss(err error) {
	l.emit(EventLost, l.granted, err)
	l.client.report.warn(l.values, "a lock was lost", err)
}

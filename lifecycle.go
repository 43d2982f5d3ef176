package lualock

import (
	"cmp"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/clock"
)

// lockState is where a Lock is in its life. It begins as held and changes once,
// in end. docs/architecture.md has the drawing.
type lockState uint8

const (
	held     lockState = iota
	released           // by Release, whatever the server then says
	detached           // by Detach; the key stays for another process to resume
	lost               // the deadline passed, a renewal found another owner, or Close gave up on it
)

// end moves a held lock to its final state, and stops its renewals. l.mu must be held.
func (l *Lock) end(state lockState, why error) {
	l.state, l.ending = state, why
	// From here on, the release is the only request that is sent for the token. On a quorum, the acquire itself may still be
	// waiting to go to a slow server. If it arrived there after the release, it would leave a key that nobody holds.
	l.scope.Cancel()
	if now := time.Now(); now.Before(l.validUntil) {
		l.validUntil = now
	}
	l.endContext(why)
	l.client.leases.Remove(&l.task)
}

// checkDeadline ends a hold whose deadline has passed. The scheduler does that too,
// but after a pause of the process a caller may get here first. l.mu must be held.
func (l *Lock) checkDeadline() {
	if l.state == held && !clock.Before(time.Now(), l.validUntil) {
		l.markLost(fmt.Errorf("%w: %s", ErrLost, l.whyExpired()))
	}
}

// stillHeld checks the deadline, and reports whether the hold goes on. l.mu must be held.
func (l *Lock) stillHeld() bool {
	l.checkDeadline()
	return l.state == held
}

func (l *Lock) whyExpired() string {
	if !l.holdEnd.IsZero() && !l.validUntil.Before(l.terms.trustUntil(l.holdEnd, l.terms.ttl, l.holdEnd)) {
		return fmt.Sprintf("it reached its maximum hold of %v", l.terms.maxHold)
	}
	if l.terms.fixed {
		return "its fixed lease ran out"
	}
	fault := l.fault
	if l.renewing {
		fault = cmp.Or(l.scope.Outage(), fault)
	}
	if fault == nil {
		return "no renewal was confirmed in time"
	}
	return "no renewal was confirmed in time: " + fault.Error()
}

// ended returns nil while the lock is held, and afterwards the error for a call named verb.
func (l *Lock) ended(verb string) error {
	l.mu.Lock()
	defer l.unlock()
	if l.stillHeld() {
		return nil
	}
	return l.endingError(verb)
}

// endingError is what a call on a hold that is over returns. l.mu must be held.
func (l *Lock) endingError(verb string) error {
	if l.state == lost {
		return l.ending
	}
	return failed(verb, l.name, l.ending)
}

// loseIfHeld ends the hold as lost, and reports false if it was over already.
func (l *Lock) loseIfHeld(why error) bool {
	l.mu.Lock()
	defer l.unlock()
	if l.state != held {
		return false
	}
	l.markLost(why)
	return true
}

// markLost ends a held lock as lost. l.mu must be held.
func (l *Lock) markLost(why error) {
	l.end(lost, failed("hold", l.name, why))
	l.reportLoss(l.ending)
	l.client.busy.Done()
}

func (l *Lock) reportLoss(err error) {
	l.emit(EventLost, l.granted, err)
	l.warn("a lock was lost", err)
}

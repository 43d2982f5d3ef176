package lualock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

const (
	defaultTTL = 30 * time.Second
	minTTL     = 10 * time.Millisecond
	maxTTL     = protocol.MaxLease

	unset time.Duration = -1
)

// terms is what the options of one call add up to. It does not change once
// checked, so locks that were given no options share the client's.
type terms struct {
	ttl      time.Duration // once checked, at most maxHold
	margin   time.Duration // or unset
	maxWait  time.Duration // or unset
	minHold  time.Duration
	maxHold  time.Duration // or unset
	label    string
	limit    int // of shared holders; 0 is any number
	replicas int
	quorum   bool // set by OpenQuorum, and by no option
	shared   bool
	fixed    bool
	fence    bool
	takeover bool
}

// with applies opts to a copy of t, and checks the result.
func (t *terms) with(opts []Option) (*terms, error) {
	if len(opts) == 0 {
		return t, nil
	}
	changed := *t
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, invalid("an Option must come from one of the With functions")
		}
		if err := opt.apply(&changed); err != nil {
			return nil, err
		}
	}
	if changed.maxHold != unset {
		changed.ttl = min(changed.ttl, changed.maxHold)
	}
	return &changed, changed.check()
}

// check refuses options that are each valid, but cannot be combined.
func (t *terms) check() error {
	switch {
	case t.quorum && (t.shared || t.fence || t.replicas > 0 || t.takeover):
		return fmt.Errorf("%w: a quorum offers no shared holds, fences, replicas or legacy takeover", errors.ErrUnsupported)
	case t.margin >= t.ttl/2:
		return invalid("the safety margin, %v, must be less than half the lease, %v", t.margin, t.ttl)
	case t.maxHold != unset && t.minHold > t.maxHold:
		return invalid("the minimum hold, %v, is above the maximum, %v", t.minHold, t.maxHold)
	case t.shared && t.fence:
		return invalid("a shared hold cannot have a fence, by default either")
	case t.shared && t.takeover:
		return invalid("a shared hold cannot take over a legacy lock")
	case t.shared && t.minHold > 0:
		return invalid("a shared hold cannot have a minimum hold")
	}
	return nil
}

func (t *terms) kind() protocol.Kind { return protocol.Kind{Shared: t.shared, Limit: t.limit} }

// isPlain reports whether SET NX PX can grant the hold.
func (t *terms) isPlain() bool { return !t.shared && !t.fence && t.replicas == 0 && !t.quorum }

// mayBelieveHandOff reports whether a hand-off message is enough to start the hold, on the short lease that a
// hand-off gives. Other holds need something that only acquire.lua gives, so their waiters ask once more. A shared
// hold, for example, needs an expiry by the server's own time. A hand-off only estimates that time, and in an older
// release.lua the estimate can be wrong by seconds.
func (t *terms) mayBelieveHandOff() bool {
	return !t.shared && !t.fence && t.replicas == 0 && !t.fixed && t.minHold == 0 && t.maxHold == unset && t.margin == unset
}

func (t *terms) boundWait(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.maxWait > 0 {
		return context.WithTimeout(ctx, t.maxWait)
	}
	return ctx, func() {}
}

// firstLease is the lease that an acquire or a resume asks for. It covers the minimum hold, even if the holder dies.
func (t *terms) firstLease() time.Duration { return max(t.ttl, t.minHold) }

// holdEnd is when the maximum hold is reached, or zero if there is none.
func (t *terms) holdEnd(granted time.Time) time.Time {
	if t.maxHold == unset {
		return time.Time{}
	}
	return granted.Add(t.maxHold)
}

// trustUntil returns the deadline for a confirmed lease of ttl. It counts from when the request was sent, because
// the server cannot have started the lease any earlier.
func (t *terms) trustUntil(sent time.Time, ttl time.Duration, holdEnd time.Time) time.Time {
	expiry := sent.Add(ttl)
	if !holdEnd.IsZero() && holdEnd.Before(expiry) {
		expiry = holdEnd
	}
	if t.quorum {
		expiry = expiry.Add(-ttl/100 - 2*time.Millisecond) // allow for drift, since the server with the fastest clock expires the key first
	}
	if t.margin == unset {
		return expiry.Add(-ttl / 10)
	}
	return expiry.Add(-t.margin)
}

func checkName(name string) error {
	if err := protocol.CheckName(name); err != nil {
		return invalid("%v", err)
	}
	return nil
}

func checkHold(name string, token Token) error {
	if token == "" {
		return invalid("the token is empty")
	}
	return checkName(name)
}

func checkLease(what string, d time.Duration) error {
	if d < minTTL || d > maxTTL {
		return invalid("%s must be from 10ms to 30 days, not %v", what, d)
	}
	return nil
}

func checkNotNegative(what string, d time.Duration) error {
	if d < 0 {
		return invalid("%s must not be negative, and is %v", what, d)
	}
	return nil
}

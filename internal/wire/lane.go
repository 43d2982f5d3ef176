package wire

import (
	"errors"
	"fmt"
	"time"
)

// Lane is the queue that a request waits in while its server's connection is busy. Each lane
// has its own limit on the calls in flight, so a flood in one cannot take the whole connection.
type Lane uint8

const (
	// Ordinary is for new work. It gives way to Urgent and Upkeep. If more requests wait
	// than can be answered in time, the oldest are shed: they fail without being sent.
	Ordinary Lane = iota
	// Polling is like Ordinary, but for requests that are repeated until something changes. They have a lane of
	// their own so that any number of them leaves room for new work.
	Polling
	// Upkeep is for requests that no caller waits for, and that must not be shed. While the connection works, the time that
	// they spend queued does not count towards their timeout. They expire in the queue only at their WantedBy.
	Upkeep
	// Urgent is for requests that finish work which has begun.
	Urgent

	lanes = iota
)

const (
	// maxSheddable is the most calls that a lane has in flight if it can shed the rest.
	maxSheddable = 2048
	// yieldingLimit is how many calls a sheddable lane may have in flight while Urgent or Upkeep calls are queued.
	// It is above zero so that new work never stops completely.
	yieldingLimit = 64
)

var (
	errOverloaded = errors.New("more calls are waiting than it can answer in time")
	errNotSent    = unavailable(fmt.Errorf("%w, so this one was not sent", errOverloaded))
)

func (l Lane) isSheddable() bool { return l == Ordinary || l == Polling }

// limit returns how many calls the lane may have in flight. p.mu must be held.
func (p *pipe) limit(lane Lane) int {
	switch {
	case !lane.isSheddable():
		return p.window.size
	case p.queued[Urgent].Len() > 0 || p.queued[Upkeep].Len() > 0:
		return min(p.window.size, yieldingLimit)
	default:
		return min(p.window.size, maxSheddable)
	}
}

// room returns how many more calls the lane may write to cn, which can be negative. p.mu must be held.
func (p *pipe) room(cn *connection, lane Lane) int {
	if !cn.admitted {
		return 1 - cn.inFlight.Len()
	}
	return p.limit(lane) - cn.perLane[lane]
}

// isBackedUp reports whether cn works, and more calls wait in the lane than it has room for. p.mu must be held.
func (p *pipe) isBackedUp(cn *connection, lane Lane) bool {
	return cn != nil && cn.answered && p.queued[lane].Len() > max(0, p.room(cn, lane))
}

// isTooLate reports whether the reply to a call that is sent now would probably come after its sender has stopped
// waiting. In a long queue, that is true of every call by the time it reaches the front. Sending those calls would
// keep the server busy with answers that nobody reads. p.mu must be held.
func (p *pipe) isTooLate(c *call, backedUp bool, now time.Time) bool {
	if !backedUp {
		// The lane has room for the call. But if many calls are in flight ahead of it, the reply may still come
		// after its WantedBy.
		return !c.WantedBy.IsZero() && p.current != nil && p.current.perLane[c.Lane] >= yieldingLimit &&
			now.Add(p.window.latest).After(c.WantedBy)
	}
	answeredBy := now.Add(p.window.latest * 5 / 4) // add a margin, since other calls are waiting for the room
	return answeredBy.Add(p.cfg.timeout/10).After(c.deadline) || !c.WantedBy.IsZero() && answeredBy.After(c.WantedBy)
}

// unsent collects calls that leave a queue without being written.
type unsent struct{ cancelled, shed, expired []*call }

// dismiss reports whether the call must not be written, and if so adds it to u. p.mu must be held.
func (p *pipe) dismiss(u *unsent, c *call, backedUp bool, now time.Time) bool {
	switch {
	case c.Scope.isCancelled():
		u.cancelled = append(u.cancelled, c)
	case c.Lane == Upkeep && !c.WantedBy.IsZero() && now.After(c.WantedBy):
		u.expired = append(u.expired, c)
	case c.Lane.isSheddable() && p.isTooLate(c, backedUp, now):
		u.shed, p.lastShed = append(u.shed, c), now
		p.overload.Raise(p.cfg.log, "overloaded, so some new calls fail without being sent", errOverloaded)
	default:
		return false
	}
	return true
}

// failUnsent returns the calls to their senders. p.mu must not be held.
func (p *pipe) failUnsent(u *unsent) {
	p.fail(errCancelled, u.cancelled...)
	p.fail(errOverloaded, u.shed...)
	p.fail(errTimeout, u.expired...)
}

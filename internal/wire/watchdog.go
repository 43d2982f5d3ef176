package wire

import "time"

// watchInterval is the time between rounds of the watchdog, and so how late a timeout can be. One coarse timer for
// the pipe costs far less than an exact one for each call.
func (p *pipe) watchInterval() time.Duration {
	return max(time.Millisecond, min(p.cfg.timeout/20, 50*time.Millisecond))
}

// silenceTimeout is how long the server may owe a reply and send none, before its
// connection is dropped. A third of the timeout leaves time to send the calls again
// on a new connection. A link that is known to be slow is given longer.
func (p *pipe) silenceTimeout() time.Duration {
	return min(max(p.cfg.timeout/3, 2*p.window.roundTrip), p.cfg.timeout)
}

// watch is one round of the watchdog.
func (p *pipe) watch() {
	var dismissed unsent
	p.mu.Lock()
	now, cn := time.Now(), p.current
	p.sweepQueued(&dismissed, now)
	silent := false
	if cn != nil {
		dismissed.expired = append(dismissed.expired, cn.sweep(now)...)
		if cn.replied {
			cn.replied, cn.quietSince = false, now
		}
		silent = cn.inFlight.Len() > 0 && now.Sub(cn.quietSince) >= p.silenceTimeout()
	}
	if silent {
		// The server may only be slow. If every connection were dropped this early, we would never see a reply. So
		// the next connection gets the whole timeout, until a reply shows the true round trip.
		p.window.roundTrip = p.cfg.timeout / 2
	}
	if !p.lastShed.IsZero() && now.Sub(p.lastShed) > p.cfg.timeout {
		p.lastShed = time.Time{}
		p.overload.Clear(p.cfg.log, "no longer overloaded")
	}
	p.watching = !p.closed && (p.queuedCalls() > 0 || cn != nil && cn.inFlight.Len() > 0 || !p.lastShed.IsZero())
	if p.watching {
		p.watchdog.Reset(p.watchInterval())
	} else if cn != nil {
		cn.unparkReader()
	}
	p.mu.Unlock()

	p.failUnsent(&dismissed)
	if silent {
		p.drop(cn, errSilent)
	}
}

func (p *pipe) sweepQueued(dismissed *unsent, now time.Time) {
	for lane := range Lane(lanes) {
		queue, backedUp := &p.queued[lane], p.isBackedUp(p.current, lane)
		if lane == Upkeep && p.current != nil && p.current.answered {
			continue // their timeout has not begun, and there may be too many to scan in each round
		}
		queue.RemoveIf(func(c *call) bool {
			if p.dismiss(dismissed, c, backedUp, now) {
				return true
			}
			if now.After(c.deadline) {
				dismissed.expired = append(dismissed.expired, c)
			}
			return now.After(c.deadline)
		})
	}
}

// sweep takes out the calls that have expired. Their entries stay in flight,
// since the replies may still come and must not be taken for those of later calls.
func (cn *connection) sweep(now time.Time) (expired []*call) {
	for i := range cn.inFlight.Len() {
		if owed := cn.inFlight.At(i); owed.call != nil && now.After(owed.call.deadline) {
			owed.call.markUnanswered()
			expired = append(expired, owed.call)
			owed.call = nil
			// A server with too many clients would have refused us by now. Allow more calls in flight, so that the
			// clean-up of this call can follow it on the same connection.
			cn.admitted = true
		}
	}
	return expired
}

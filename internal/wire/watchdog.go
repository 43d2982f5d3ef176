package wire

import "time"

// watchInterval is how late a timeout can be. One coarse timer for the pipe
// costs far less than an exact one for each call.
func (p *pipe) watchInterval() time.Duration {
	return max(time.Millisecond, min(p.cfg.timeout/20, 50*time.Millisecond))
}

// silenceTimeout is how long the server may owe a reply and send none, before
// its connection is dropped. A third of the timeout leaves time to send the
// calls again on a new connection. But the server may be merely slow, and would
// then never be heard. So after a silence we allow it the whole timeout, until
// a reply comes quickly again.
func (p *pipe) silenceTimeout() time.Duration {
	if p.maybeSlow {
		return p.cfg.timeout
	}
	return p.cfg.timeout / 3
}

// watch is one round of the watchdog.
func (p *pipe) watch() {
	now := time.Now()
	p.mu.Lock()
	cn := p.current
	expired, cancelled := p.sweepQueued(now)
	silent := false
	if cn != nil {
		expired = append(expired, cn.sweep(now)...)
		if cn.replied {
			cn.replied, cn.quietSince = false, now
		}
		silent = cn.inFlight.Len() > 0 && now.Sub(cn.quietSince) >= p.silenceTimeout()
		p.maybeSlow = p.maybeSlow || silent
	}
	p.watching = !p.closed && (p.queuedCalls() > 0 || cn != nil && cn.inFlight.Len() > 0)
	if p.watching {
		p.watchdog.Reset(p.watchInterval())
	} else if cn != nil {
		cn.resumeReader()
	}
	p.mu.Unlock()

	p.fail(errCancelled, cancelled...)
	p.fail(errTimeout, expired...)
	if silent {
		p.drop(cn, errSilent)
	}
}

func (p *pipe) sweepQueued(now time.Time) (expired, cancelled []*call) {
	for lane := range p.queued {
		queue := &p.queued[lane]
		for range queue.Len() {
			switch c := queue.Pop(); {
			case c.Scope.isCancelled():
				cancelled = append(cancelled, c)
			case now.After(c.deadline):
				expired = append(expired, c)
			default:
				queue.Push(c)
			}
		}
	}
	return expired, cancelled
}

// sweep takes out the calls that have expired. Their entries stay in flight,
// since the replies may still come and must not be taken for those of later calls.
func (cn *connection) sweep(now time.Time) (expired []*call) {
	for i := range cn.inFlight.Len() {
		if owed := cn.inFlight.At(i); owed.call != nil && now.After(owed.call.deadline) {
			owed.call.markUnanswered()
			expired = append(expired, owed.call)
			owed.call = nil
			// A full server would have said so by now. The call's clean-up must follow it on this connection.
			cn.admitted = true
		}
	}
	return expired
}

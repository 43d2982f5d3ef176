package pipe

import "time"

// watchInterval is how late a timeout can be. One coarse timer for the pipe
// costs far less than an exact one for each call.
func (p *Pipe) watchInterval() time.Duration {
	return max(time.Millisecond, min(p.cfg.Timeout/20, 50*time.Millisecond))
}

// patience is how long the server may owe a reply and send none. A third of
// the timeout leaves time to resend on a new connection. That connection gets
// the whole timeout until a reply comes quickly, or a server that is merely
// slow would never be heard.
func (p *Pipe) patience() time.Duration {
	if p.patient {
		return p.cfg.Timeout
	}
	return p.cfg.Timeout / 3
}

func (p *Pipe) watch() {
	now := time.Now()
	p.mu.Lock()
	l := p.link
	expired, abandoned := p.sweepQueued(now)
	silent := false
	if l != nil {
		expired = append(expired, l.sweep(now)...)
		if l.replied {
			l.replied, l.quietSince = false, now
		}
		silent = l.inFlight.Len() > 0 && now.Sub(l.quietSince) >= p.patience()
		p.patient = p.patient || silent
	}
	p.watching = !p.closed && (p.queuedCalls() > 0 || l != nil && l.inFlight.Len() > 0)
	if p.watching {
		p.watchdog.Reset(p.watchInterval())
	} else if l != nil {
		l.resumeReader()
	}
	p.mu.Unlock()

	p.fail(ErrAbandoned, abandoned...)
	p.fail(ErrTimeout, expired...)
	if silent {
		p.drop(l, errSilent)
	}
}

func (p *Pipe) sweepQueued(now time.Time) (expired, abandoned []*Call) {
	for lane := range p.queued {
		queue := &p.queued[lane]
		for range queue.Len() {
			switch c := queue.Pop(); {
			case c.Abandoned():
				abandoned = append(abandoned, c)
			case now.After(c.Deadline):
				expired = append(expired, c)
			default:
				queue.Push(c)
			}
		}
	}
	return expired, abandoned
}

// sweep takes out the calls that have expired, and leaves their places in the order of replies.
func (l *link) sweep(now time.Time) (expired []*Call) {
	for i := range l.inFlight.Len() {
		if f := l.inFlight.At(i); f.call != nil && now.After(f.call.Deadline) {
			f.call.MarkUnsure()
			expired = append(expired, f.call)
			f.call = nil
		}
	}
	return expired
}

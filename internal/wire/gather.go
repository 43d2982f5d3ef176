package wire

import "time"

// Small batches keep themselves small: a few replies wake a few callers, whose calls make the next
// batch. Each batch costs both sides a write and a read, and over TLS that is most of the work. So
// while the server has far more calls to answer than are queued, the queued ones wait for others.
const (
	busyFrom     = 8  // with fewer calls in flight, no call waits
	largeBatch   = 64 // nor does a batch of so many
	maxGathering = time.Millisecond
)

// gathering is the state of that wait on one connection. pipe.mu guards it.
type gathering struct {
	on       bool // the writer has left the queued calls, and must be woken when they are enough
	timerSet bool
	overdue  bool
}

// isBatchTooSmall reports whether the queued calls should wait for others. p.mu must be held.
func (p *pipe) isBatchTooSmall(cn *connection) bool {
	queued, inFlight := p.queuedCalls(), cn.inFlight.Len()
	return queued > 0 && inFlight >= busyFrom && queued < min(inFlight/2, largeBatch)
}

// isStillGathering reports whether there is no point in waking the writer. p.mu must be held.
func (p *pipe) isStillGathering(cn *connection) bool {
	return cn != nil && cn.gathering.on && p.isBatchTooSmall(cn)
}

// shouldGather tells the writer whether to leave the queued calls for now. p.mu must be held.
func (p *pipe) shouldGather(cn *connection) bool {
	g := &cn.gathering
	g.on, g.overdue = !g.overdue && p.isBatchTooSmall(cn), false
	// On a long link the replies are far off, and the server is not busy at all. So a timer ends the wait.
	// It is never stopped: one early write now and then costs less than a timer for each batch.
	if g.on && !g.timerSet {
		g.timerSet = true
		time.AfterFunc(maxGathering, func() {
			p.mu.Lock()
			g.timerSet, g.overdue = false, g.on
			p.mu.Unlock()
			p.wakeWriter()
		})
	}
	return g.on
}

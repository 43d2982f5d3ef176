package wire

import "time"

// Small batches tend to stay small: a few replies wake a few callers, whose calls make up the next batch. Each
// batch costs both sides a write and a read, and over TLS that is most of the work. So while far more calls are in
// flight than are queued, the writer waits briefly for more calls. We call this gathering.
const (
	busyFrom     = 8  // with fewer calls in flight, no call waits
	largeBatch   = 64 // a batch of this size does not wait either
	maxGathering = time.Millisecond
)

// gathering is the state of the wait for more calls on one connection. pipe.mu guards it.
type gathering struct {
	on       bool // the writer is holding calls back, and must be woken when there are enough
	timerSet bool
	overdue  bool
}

// isBatchTooSmall reports whether the queued calls should wait for others. p.mu must be held.
func (p *pipe) isBatchTooSmall(cn *connection) bool {
	queued, inFlight := p.queuedCalls(), cn.inFlight.Len()
	return queued > 0 && inFlight >= busyFrom && queued < min(inFlight/2, largeBatch)
}

// isStillGathering reports whether the writer is gathering and still has too few calls, so that it need not be
// woken. p.mu must be held.
func (p *pipe) isStillGathering(cn *connection) bool {
	return cn != nil && cn.gathering.on && p.isBatchTooSmall(cn)
}

// shouldGather reports whether the writer should hold the queued calls back for now. If so, it starts the timer
// that ends the wait. p.mu must be held.
func (p *pipe) shouldGather(cn *connection) bool {
	g := &cn.gathering
	g.on, g.overdue = !g.overdue && p.isBatchTooSmall(cn), false
	// On a link with a long round trip, many calls are in flight even though the server is idle, and no reply may
	// come for a long time. So a timer ends the wait. It is never stopped: an occasional early write costs less
	// than a timer for each batch.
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

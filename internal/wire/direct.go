package wire

import "time"

// A lone caller does its own write and read. Handing each to a goroutine wakes
// another thread, which on a fast link costs a quarter of the round trip.
//
// redigo cannot interrupt a read without ending the connection, so the caller
// reads only once the whole reply has arrived. If it has not within
// directTimeout, the reader takes over and the caller is free to give up.
//
// That takes a socket of the system's that we have opened. On any other connection not even a caller
// who never gives up may block: a tunnel can ignore both a deadline and Close, and so outlast the timeout.
const directTimeout = 5 * time.Millisecond

// sendDirectly sends the one queued call and reads its reply, if the
// connection is idle, so that the write cannot block. p.mu is held, and let go of meanwhile.
func (p *pipe) sendDirectly(cn *connection) {
	if cn == nil || cn.fatalReply != nil || cn.reading || cn.writing || p.queuedCalls() != 1 {
		return
	}
	cn.reading = true
	p.writeLocked(cn)
	if p.queuedCalls() > 0 {
		p.wakeWriter() // these came during our write, so the writer could not take them
	}
	if cn.inFlight.Len() > 0 { // otherwise the call was cancelled, or the connection was dropped
		p.mu.Unlock()
		if cn.socket.awaitWholeReply() {
			p.readReply(cn)
		}
		p.mu.Lock()
	}
	cn.reading = false
	if cn.inFlight.Len() > 0 || p.current != cn || !p.watching {
		cn.unparkReader()
	}
}

// parkReader makes the reader leave the connection to lone callers, if it is idle.
func (p *pipe) parkReader(cn *connection) {
	p.mu.Lock()
	// The watchdog brings the reader back, so that an idle connection's end is noticed.
	idle := p.current == cn && p.watching && cn.inFlight.Len() == 0
	cn.reading = !idle
	p.mu.Unlock()
	if idle {
		<-cn.unpark
	}
}

// unparkReader undoes parkReader. pipe.mu must be held.
func (cn *connection) unparkReader() {
	if !cn.reading {
		cn.reading = true
		cn.unpark <- struct{}{}
	}
}

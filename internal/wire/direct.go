package wire

import "time"

// A lone caller is one that has the pipe to itself. It does its own write and read. Passing each of those to
// another goroutine would wake another thread, which on a fast link costs a quarter of the round trip.
//
// redigo cannot interrupt a read without closing the connection. So the caller reads only once the whole reply has arrived. If
// that takes longer than directTimeout, the reader goroutine takes over, and the caller is free to stop waiting.
//
// This works only on an operating system socket that we have opened. On any other connection no caller may do I/O,
// not even one that has no deadline. A tunnel can ignore both deadlines and Close, so the caller could block for
// longer than the command timeout.
const directTimeout = 5 * time.Millisecond

// sendDirectly sends the one queued call and reads its reply, on the caller's goroutine. It does nothing unless the connection
// is idle, since only then is the write sure not to block. p.mu must be held. It is unlocked during the I/O.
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

// parkReader blocks the reader goroutine if the connection is idle, so that lone callers can read from it themselves.
func (p *pipe) parkReader(cn *connection) {
	p.mu.Lock()
	// Park only while the watchdog runs. It unparks the reader when it stops, so that we notice if the server
	// closes an idle connection.
	idle := p.current == cn && p.watching && cn.inFlight.Len() == 0
	cn.reading = !idle
	p.mu.Unlock()
	if idle {
		<-cn.unpark
	}
}

// unparkReader wakes the reader goroutine, unless someone is reading already. pipe.mu must be held.
func (cn *connection) unparkReader() {
	if !cn.reading {
		cn.reading = true
		cn.unpark <- struct{}{}
	}
}

package wire

import (
	"cmp"
	"errors"
	"time"

	"github.com/gomodule/redigo/redis"
)

// receive reads one reply, without the read timeout that a user's dial options
// may have set: an idle connection is not a dead one.
func receive(conn redis.Conn) (any, error) {
	if conn, ok := conn.(redis.ConnWithTimeout); ok {
		return conn.ReceiveWithTimeout(0)
	}
	return conn.Receive()
}

// read is the reader: it delivers replies until the connection is dropped.
func (p *pipe) read(cn *connection) {
	for {
		owed, alive := p.readReply(cn)
		if !alive {
			break
		}
		if owed.alone && cn.socket != nil {
			p.parkReader(cn)
		}
	}
	for _, c := range cn.unacknowledged {
		c.markUnanswered()
	}
	p.fail(errors.New("the connection ended before the replicas had answered"), cn.unacknowledged...)
}

// readReply reads one reply and delivers it, to several calls if the command was merged. alive is false if the
// connection was dropped.
func (p *pipe) readReply(cn *connection) (owed owedReply, alive bool) {
	reply, err := receive(cn.redis)
	for {
		if owed, alive = p.deliver(cn, reply, err); !alive || owed.part+1 >= owed.parts {
			return owed, alive
		}
	}
}

// deliver gives the reply to the oldest call in flight.
func (p *pipe) deliver(cn *connection, reply any, err error) (owed owedReply, alive bool) {
	code, expected := Code(err), false
	var fatalReply error
	if err == nil || code != "" {
		owed, expected, fatalReply = p.takeOldest(cn, err, code)
	}
	switch c := owed.call; {
	case !expected:
		// Either the read failed, or the server sent a reply when no command was in flight. A server that is about
		// to hang up can send such an error to say why.
		p.drop(cn, cmp.Or(err, errors.New("the server sent a reply to no command")))
		return owed, false
	case owed.isWait:
		shortfall := judgeWait(p.cfg.replicas, reply, err)
		for _, c := range cn.unacknowledged {
			c.Unacknowledged = shortfall
			p.cfg.settle(c)
		}
		cn.unacknowledged = nil
		p.wakeWriter()
	case c == nil:
	case code == "NOSCRIPT" && c.Script != nil && c.noScripts < maxNoScripts:
		c.noScripts++
		p.send(c)
	case owed.parts > 1:
		p.deliverMerged(cn, owed, reply, err)
	case err == nil && p.cfg.replicas > 0:
		c.Reply, c.Err, c.Connection = reply, nil, cn.number
		cn.unacknowledged = append(cn.unacknowledged, c)
	default:
		c.Reply, c.Err, c.Connection = reply, err, cn.number
		p.cfg.settle(c)
	}
	if fatalReply != nil {
		p.drop(cn, fatalReply)
		return owed, false
	}
	return owed, true
}

// takeOldest removes the oldest entry from cn.inFlight, because its reply has arrived. refusal is that reply if it
// is an error. expected is false if nothing was in flight. fatalReply is set if the connection must be replaced and
// this was the last reply to wait for.
func (p *pipe) takeOldest(cn *connection, refusal error, code string) (owed owedReply, expected bool, fatalReply error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// These errors are cured only by a new connection. It may reach the server that is now the master, log in
	// again, or find that the server has room for another client.
	if cn.fatalReply == nil && (code == "READONLY" || code == "NOAUTH" || code == "MAXCLIENTS") {
		cn.fatalReply = refusal
	}
	if cn.inFlight.Len() == 0 {
		return owedReply{}, false, nil
	}
	owed = cn.inFlight.Pop()
	cn.scripts.replied(owed, code)
	p.makeRoom(cn, owed)
	if cn.fatalReply == nil {
		p.contact = contact{at: owed.sent} // the time of sending is close enough, and saves reading the clock
	}
	cn.replied, cn.answered, cn.admitted, p.everAnswered = true, true, true, true
	if refusal == nil && cn.fatalReply == nil {
		p.countSuccess()
	}
	if cn.inFlight.Len() == 0 {
		fatalReply = cn.fatalReply
	}
	return owed, true, fatalReply
}

// makeRoom frees an answered command's room in its lane, updates the window, and wakes the writer if queued calls
// can use the room. p.mu must be held.
func (p *pipe) makeRoom(cn *connection, owed owedReply) {
	lane := owed.lane
	waiting := p.queued[lane].Len() > 0
	// Reading the clock is a large part of the cost of a reply. So unless the lane is backed up, only the first
	// reply of each batch is timed.
	if backedUp := waiting && p.isBackedUp(cn, lane); !owed.isWait && (backedUp || owed.first) {
		p.window.observe(time.Since(owed.sent), owed.loadAtSend, backedUp && p.limit(lane) == p.window.size)
	}
	cn.perLane[lane]--
	// Waking the writer for each reply would cause many small writes. So we wake it only if the last batch left
	// calls in the queue, and at least a sixteenth of the lane's limit is free.
	hasRoom := waiting && cn.leftBehind[lane] && p.room(cn, lane) >= p.limit(lane)/16
	if (!cn.admitted || hasRoom || cn.gathering.on) && !p.isStillGathering(cn) {
		p.wakeWriter()
	}
}

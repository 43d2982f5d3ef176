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

// readReply delivers one reply, and drops the connection if it is of no more use.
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
		// Either the read failed, or the server sent something that we did not ask
		// for. A server that is about to hang up does that to say why.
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

// takeOldest takes the oldest reply that is owed out of flight. refusal is that reply if it is
// an error. spent is set if this was the last reply to wait for on a connection of no more use.
func (p *pipe) takeOldest(cn *connection, refusal error, code string) (owed owedReply, expected bool, fatalReply error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A new connection may reach the server that is now the master, log in afresh, or find room.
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
		p.contact = contact{at: owed.sent} // which spares each reply a look at the clock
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

// makeRoom gives an answered command's room in its lane to the calls that wait.
func (p *pipe) makeRoom(cn *connection, owed owedReply) {
	lane := owed.lane
	waiting := p.queued[lane].Len() > 0
	// Reading the clock is a good part of a reply's cost. While there is room, once for a batch is enough.
	if backedUp := waiting && p.isBackedUp(cn, lane); !owed.isWait && (backedUp || owed.first) {
		p.window.observe(time.Since(owed.sent), owed.loadAtSend, backedUp && p.limit(lane) == p.window.size)
	}
	cn.perLane[lane]--
	// Waking the writer for each reply would make many small writes. So it is woken
	// only for calls that it had to leave behind, and only when a good few of them fit.
	hasRoom := waiting && cn.leftBehind[lane] && p.room(cn, lane) >= p.limit(lane)/16
	if (!cn.admitted || hasRoom || cn.gathering.on) && !p.isStillGathering(cn) {
		p.wakeWriter()
	}
}

package pipe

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
func (p *Pipe) read(l *link) {
	for {
		f, alive := p.readReply(l)
		if !alive {
			break
		}
		if f.alone && l.socket != nil {
			p.stepAside(l)
		}
	}
	for _, c := range l.unacknowledged {
		c.MarkUnsure()
	}
	p.fail(errors.New("the connection ended before the replicas had answered"), l.unacknowledged...)
}

// readReply delivers one reply, and drops the connection if it is of no more use.
func (p *Pipe) readReply(l *link) (f flight, alive bool) {
	reply, err := receive(l.conn)
	code, expected := Code(err), false
	if err == nil || code != "" {
		f, expected = p.land(l, err == nil)
	}
	switch c := f.call; {
	case !expected:
		// A server may also say unasked why it hangs up.
		p.drop(l, cmp.Or(err, errors.New("the server sent a reply to no command")))
		return f, false
	case f.isWait:
		acks, ackErr := redis.Int(reply, err)
		for _, c := range l.unacknowledged {
			c.Acks, c.AckErr = acks, ackErr
			p.cfg.Return(c)
		}
		l.unacknowledged = nil
		p.wakeWriter()
	case c == nil:
	case code == "NOSCRIPT" && c.Script != nil && !c.withSource:
		c.withSource = true
		p.Send(c)
	case err == nil && p.cfg.Replicas > 0:
		c.Reply, c.Err = reply, nil
		l.unacknowledged = append(l.unacknowledged, c)
	default:
		c.Reply, c.Err = reply, err
		p.cfg.Return(c)
	}
	// A new connection may reach the new master, or log in afresh.
	if code == "READONLY" || code == "NOAUTH" {
		p.drop(l, err)
		return f, false
	}
	return f, true
}

// land takes the oldest reply that is owed out of flight.
func (p *Pipe) land(l *link, succeeded bool) (f flight, expected bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.inFlight.Len() == 0 {
		return flight{}, false
	}
	f = l.inFlight.Pop()
	l.replied = true
	if l.perLane[f.lane]--; l.perLane[f.lane] == window/2 {
		p.wakeWriter()
	}
	if succeeded {
		p.failures = 0
	}
	if p.patient && f.call != nil && time.Since(f.call.Sent) < p.cfg.Timeout/3 {
		p.patient = false
	}
	return f, true
}

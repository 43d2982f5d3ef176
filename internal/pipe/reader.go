package pipe

import (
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

// read delivers replies until the connection is of no more use, and then drops it.
func (p *Pipe) read(l *link) {
	var unacknowledged []*Call // answered, with their WAIT still to come
	var err error
	defer func() {
		p.drop(l, err)
		for _, c := range unacknowledged {
			c.MarkUnsure()
		}
		p.fail(errors.New("the connection ended before the replicas had answered"), unacknowledged...)
	}()
	for {
		var reply any
		reply, err = receive(l.conn)
		code := Code(err)
		if err != nil && code == "" {
			return
		}
		f, expected := p.land(l, err == nil)
		switch c := f.call; {
		case !expected:
			if err == nil { // else the server has said unasked why it hangs up
				err = errors.New("the server sent a reply to no command")
			}
			return
		case f.isWait:
			acks, ackErr := redis.Int(reply, err)
			for _, c := range unacknowledged {
				c.Acks, c.AckErr = acks, ackErr
				p.cfg.Return(c)
			}
			unacknowledged = nil
			p.wakeWriter()
		case c == nil:
		case code == "NOSCRIPT" && c.Script != nil && !c.withSource:
			c.withSource = true
			p.Send(c)
		case err == nil && p.cfg.Replicas > 0:
			c.Reply, c.Err = reply, nil
			unacknowledged = append(unacknowledged, c)
		default:
			c.Reply, c.Err = reply, err
			p.cfg.Return(c)
		}
		// A new connection may reach the new master, or log in afresh.
		if code == "READONLY" || code == "NOAUTH" {
			return
		}
	}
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

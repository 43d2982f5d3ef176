package pipe

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"time"

	"github.com/gomodule/redigo/redis"
)

// A lone caller does its own write and read. Handing each to a goroutine wakes
// another thread, which on a fast link costs a quarter of the round trip.
//
// redigo cannot interrupt a read without ending the connection, so the caller
// reads only once the whole reply has arrived. If it has not within
// directPatience, the reader takes over and the caller is free to give up.
const directPatience = 5 * time.Millisecond

// DialDirect is redis.DialContext for a connection that lone callers can use
// themselves. options must not bear on how the socket is opened, or ask for TLS.
func DialDirect(ctx context.Context, network, addr string, options ...redis.DialOption) (redis.Conn, error) {
	var socket *peekingConn
	conn, err := redis.DialContext(ctx, network, addr, append(options,
		redis.DialContextFunc(func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			socket = &peekingConn{conn, bufio.NewReader(conn)}
			return socket, err
		}))...)
	if err != nil {
		return nil, err
	}
	return directConn{conn.(redis.ConnWithTimeout), socket}, nil
}

type directConn struct {
	redis.ConnWithTimeout
	socket *peekingConn
}

type peekingConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c *peekingConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

// awaitWholeReply leaves any fault for the next read to meet. It knows the end
// only of a line or of a short array of lines, and reports false for the rest.
func (c *peekingConn) awaitWholeReply() bool {
	_ = c.SetReadDeadline(time.Now().Add(directPatience))
	if _, err := c.buffer.Peek(1); err != nil {
		return false
	}
	reply, _ := c.buffer.Peek(c.buffer.Buffered())
	lines := bytes.Count(reply, []byte("\n"))
	switch {
	case bytes.IndexByte(reply, '$') >= 0, bytes.LastIndexByte(reply, '*') > 0:
		return false
	case reply[0] == '*':
		return lines > 1 && reply[2] == '\r' && lines > int(reply[1]-'0')
	default:
		return lines > 0
	}
}

// exchangeDirectly sends the one queued call and reads its reply, if the
// connection is idle, so that the write cannot block. p.mu is held, and let go of meanwhile.
func (p *Pipe) exchangeDirectly(l *link) {
	if l == nil || l.reading || l.writing || p.queuedCalls() != 1 {
		return
	}
	l.reading = true
	p.writeLocked(l)
	if p.queuedCalls() > 0 {
		p.wakeWriter() // it has left them, as the connection was being written to
	}
	if l.inFlight.Len() > 0 { // else it was abandoned, or l was dropped
		p.mu.Unlock()
		if l.socket.awaitWholeReply() {
			p.readReply(l)
		}
		p.mu.Lock()
	}
	l.reading = false
	if l.inFlight.Len() > 0 || p.link != l || !p.watching {
		l.resumeReader()
	}
}

// stepAside makes the reader leave the connection to lone callers, if it is idle.
func (p *Pipe) stepAside(l *link) {
	p.mu.Lock()
	// The watchdog brings the reader back, so that an idle connection's end is noticed.
	idle := p.link == l && p.watching && l.inFlight.Len() == 0
	l.reading = !idle
	p.mu.Unlock()
	if idle {
		<-l.resume
	}
}

// resumeReader undoes stepAside. Pipe.mu must be held.
func (l *link) resumeReader() {
	if !l.reading {
		l.reading = true
		l.resume <- struct{}{}
	}
}

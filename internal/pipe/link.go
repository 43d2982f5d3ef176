package pipe

import (
	"errors"
	"runtime"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/fifo"
)

// link is one connection's life. Pipe.mu guards all but conn, which redigo
// lets one writer and one reader share.
type link struct {
	conn     redis.Conn
	inFlight fifo.Queue[flight]
	perLane  [lanes]int

	replied    bool      // since the watchdog last looked
	quietSince time.Time // when the present wait for a reply began, roughly
}

// flight is a reply that the server owes.
type flight struct {
	call *Call // nil if nobody waits for it any more
	lane int
}

// serve writes batches to conn until it is dropped.
func (p *Pipe) serve(conn redis.Conn) {
	l := &link{conn: conn}
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.link = l
	}
	p.mu.Unlock()
	if closed {
		_ = conn.Close()
		return
	}

	readerDone := make(chan struct{})
	go func() {
		defer close(readerDone)
		p.drop(l, p.read(l))
	}()
	defer func() { <-readerDone }()

	var w batchWriter
	for p.takeBatch(l, &w) {
		if err := w.flush(conn); err != nil {
			p.drop(l, err)
			return
		}
		<-p.wake
		// Callers that are ready to run get to join this batch, which saves
		// most of the system calls on both sides.
		runtime.Gosched()
	}
}

// takeBatch moves queued calls into flight. It reports false if l was dropped.
func (p *Pipe) takeBatch(l *link, w *batchWriter) bool {
	var abandoned []*Call
	now := time.Now()
	p.mu.Lock()
	if p.link != l {
		p.mu.Unlock()
		return false
	}
	if l.inFlight.Len() == 0 {
		l.quietSince = now
	}
	for lane := range p.queued {
		for p.queued[lane].Len() > 0 && l.perLane[lane] < window {
			c := p.queued[lane].Pop()
			// Checked as the call takes its place on the wire, so whatever
			// is sent after Abandon cannot be overtaken by it.
			if c.Abandoned() {
				abandoned = append(abandoned, c)
				continue
			}
			c.Sent = now
			w.batch = append(w.batch, c.command())
			l.inFlight.Push(flight{c, lane})
			l.perLane[lane]++
		}
	}
	p.mu.Unlock()
	p.fail(ErrAbandoned, abandoned...)
	return true
}

// batchWriter holds the buffers that the writer reuses.
type batchWriter struct {
	batch []command
	args  []any
}

func (w *batchWriter) flush(conn redis.Conn) error {
	if len(w.batch) == 0 {
		return nil
	}
	for _, cmd := range w.batch {
		args := cmd.args
		if cmd.script != nil {
			w.args = append(append(w.args[:0], cmd.script), args...)
			args = w.args
		}
		if err := conn.Send(cmd.name, args...); err != nil {
			return err
		}
	}
	clear(w.batch)
	w.batch = w.batch[:0]
	return conn.Flush()
}

// Receive reads one reply, without the read timeout that a user's dial options
// may have set: an idle connection is not a dead one.
func Receive(conn redis.Conn) (any, error) {
	if conn, ok := conn.(redis.ConnWithTimeout); ok {
		return conn.ReceiveWithTimeout(0)
	}
	return conn.Receive()
}

// read delivers replies until the connection is of no more use, and says why.
func (p *Pipe) read(l *link) error {
	for {
		reply, err := Receive(l.conn)
		code := Code(err)
		if err != nil && code == "" {
			return err
		}
		c, expected := p.land(l, err == nil)
		switch {
		case !expected && err != nil:
			return err // such as a server that is full, and says so unasked
		case !expected:
			return errors.New("the server sent a reply to no command")
		case c == nil:
		case code == "NOSCRIPT" && c.Script != nil && !c.withSource:
			c.withSource = true
			p.Send(c)
		default:
			c.Reply, c.Err = reply, err
			p.cfg.Return(c)
		}
		// A new connection may reach the new master, or log in afresh.
		if code == "READONLY" || code == "NOAUTH" {
			return err
		}
	}
}

// land takes the oldest call out of flight.
func (p *Pipe) land(l *link, succeeded bool) (c *Call, expected bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if l.inFlight.Len() == 0 {
		return nil, false
	}
	f := l.inFlight.Pop()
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
	return f.call, true
}

// drop closes the connection and returns its calls, whose outcome is unknown.
func (p *Pipe) drop(l *link, cause error) {
	p.mu.Lock()
	if p.link != l {
		p.mu.Unlock()
		return
	}
	p.link = nil
	p.failures++
	outageBegan := p.failures == 2 && !p.closed
	var calls []*Call
	for l.inFlight.Len() > 0 {
		if c := l.inFlight.Pop().call; c != nil {
			c.MarkUnsure()
			calls = append(calls, c)
		}
	}
	p.mu.Unlock()
	if outageBegan {
		p.cfg.Warn(cause)
	}
	p.fail(cause, calls...)
	_ = l.conn.Close()
	p.wakeWriter()
}

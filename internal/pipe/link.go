package pipe

import (
	"runtime"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/fifo"
)

// link is one connection's life. Pipe.mu guards all but conn, which redigo
// lets one writer and one reader share.
type link struct {
	conn           redis.Conn
	inFlight       fifo.Queue[flight]
	perLane        [lanes]int
	socket         *peekingConn  // nil unless lone callers may read; never changes
	resume         chan struct{} // wakes a reader that has stepped aside
	reading        bool          // whoever set it owns unacknowledged, and conn's receiving side
	unacknowledged []*Call       // answered, with their WAIT still to come
	writing        bool          // whoever set it owns writer, and conn's sending side
	writer         batchWriter

	replied    bool      // since the watchdog last looked
	quietSince time.Time // when the present wait for a reply began, roughly
}

// flight is a reply that the server owes.
type flight struct {
	call   *Call // nil if nobody waits for it any more
	lane   int
	isWait bool
	alone  bool // nothing else was in flight or in its batch
}

// serve writes batches to conn until it is dropped.
func (p *Pipe) serve(conn redis.Conn) {
	l := &link{conn: conn, reading: true, resume: make(chan struct{}, 1)}
	if direct, ok := conn.(directConn); ok && p.cfg.Replicas == 0 {
		l.socket = direct.socket
	}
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
		p.read(l)
	}()
	defer func() { <-readerDone }()

	for p.write(l) {
		<-p.wake
		// Callers that are ready to run get to join this batch, which saves
		// most of the system calls on both sides.
		runtime.Gosched()
	}
}

// write sends the queued calls as one batch. It reports false if l was dropped.
func (p *Pipe) write(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	// With a stalled replica, batches in a row would each add the wait of all before it.
	if p.link == l && !l.writing && (l.inFlight.Len() == 0 || p.cfg.Replicas == 0) {
		p.writeLocked(l)
	}
	return p.link == l
}

// writeLocked is called with p.mu held, and lets go of it meanwhile.
func (p *Pipe) writeLocked(l *link) {
	now := time.Now()
	if l.inFlight.Len() == 0 {
		l.quietSince = now
	}
	abandoned := p.fillBatch(l, now)
	if l.inFlight.Len() == 1 {
		l.inFlight.At(0).alone = true
	}
	if l.inFlight.Len() > 0 {
		l.resumeReader()
	}
	l.writing = true
	p.mu.Unlock()
	p.fail(ErrAbandoned, abandoned...)
	if err := l.writer.flush(l.conn); err != nil {
		p.drop(l, err)
	}
	p.mu.Lock()
	l.writing = false
}

func (p *Pipe) fillBatch(l *link, now time.Time) (abandoned []*Call) {
	w := &l.writer
	add := func(cmd command, f flight) {
		w.batch = append(w.batch, cmd)
		l.inFlight.Push(f)
		l.perLane[f.lane]++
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
			if c.Asking {
				add(command{name: "ASKING"}, flight{lane: lane})
			}
			c.Sent = now
			add(c.command(), flight{call: c, lane: lane})
		}
	}
	if p.cfg.Replicas > 0 && len(w.batch) > 0 {
		// Shorter than patience, so that a stalled replica does not look like a dead server.
		limit := max(1, p.cfg.Timeout.Milliseconds()/4)
		add(command{name: "WAIT", args: []any{p.cfg.Replicas, limit}}, flight{isWait: true})
	}
	return abandoned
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

// drop closes the connection and returns its calls, whose outcome is unknown.
func (p *Pipe) drop(l *link, cause error) {
	p.mu.Lock()
	if p.link != l {
		p.mu.Unlock()
		return
	}
	p.link = nil
	l.resumeReader() // so that it ends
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

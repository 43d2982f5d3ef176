package wire

import (
	"context"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
)

// pipeConfig says how a pipe connects and where it returns calls.
type pipeConfig struct {
	// dial must return soon after its context ends.
	dial func(context.Context) (redis.Conn, error)
	// onSlowDial is called when a slow dial delays a call that another server might be able to take.
	onSlowDial func()
	// timeout bounds a dial. The pipe's other time limits are fractions of it.
	timeout time.Duration
	// If replicas is positive, each batch is followed by a WAIT for that many replicas. WAIT blocks every command
	// behind it, so such calls need a pipe of their own.
	replicas int
	// settle gets each call back, once for each send, with Reply or Err set.
	// It must not block, and may call send.
	settle func(*call)
	log    Log
}

// pipe carries concurrent calls to one server over one full-duplex connection,
// which it dials when it gets its first call. The Router decides whether a
// call that failed is sent again. A pipe is safe for concurrent use.
//
// A writer goroutine dials, and sends whatever has queued up as one batch. A
// reader goroutine matches replies to calls in order. A watchdog timer, which
// runs only while there are calls, expires them and drops a silent connection.
// No caller is ever stuck in a read, so one that gives up disturbs no other.
type pipe struct {
	cfg     pipeConfig
	ctx     context.Context // ends at close
	cancel  context.CancelFunc
	wake    chan struct{} // tells the writer to look at its work again
	stopped chan struct{} // closed when the writer and reader have gone

	outage, overload Alarm

	mu            sync.Mutex // guards the rest and every connection; never held during I/O or settle
	queued        [lanes]callQueue
	current       *connection // nil while there is none
	failures      int         // dials and connections that failed since the last good reply
	contact       contact
	window        window
	everAnswered  bool      // on any connection
	keyedDeadline time.Time // the deadline of the latest call that was routed by its key
	lastShed      time.Time // zero unless the overload alarm is raised
	watchdog      *time.Timer
	watching      bool
	closed        bool
}

// newPipe returns a pipe, which must be closed.
func newPipe(cfg pipeConfig) *pipe {
	p := &pipe{cfg: cfg, wake: make(chan struct{}, 1), stopped: make(chan struct{}), window: window{size: firstWindow, timeout: cfg.timeout}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.watchdog = time.AfterFunc(time.Hour, p.watch)
	go p.run()
	return p
}

// send queues one attempt at the call. It blocks only for a direct call, and only briefly.
func (p *pipe) send(c *call) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		p.fail(ErrClosed, c)
		return
	}
	p.queued[c.Lane].Push(c)
	if c.Node == "" {
		p.keyedDeadline = c.deadline
	}
	if !p.watching {
		p.watching = true
		p.watchdog.Reset(p.watchInterval())
	}
	if c.direct {
		c.direct = false // any later attempt is sent by the reader or a timer, which must not block
		p.sendDirectly(p.current)
	}
	more := p.queuedCalls() > 0 && !p.isStillGathering(p.current)
	p.mu.Unlock()
	if more {
		p.wakeWriter()
	}
}

// close returns every call with ErrClosed and waits for the goroutines to end.
// It must not be called from settle.
func (p *pipe) close() {
	p.mu.Lock()
	p.closed = true
	p.watchdog.Stop()
	cn := p.current
	p.mu.Unlock()
	p.cancel()
	if cn != nil {
		p.drop(cn, ErrClosed)
	}
	p.failQueued(ErrClosed)
	<-p.stopped
}

func (p *pipe) wakeWriter() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// run is the writer: it serves one connection after another.
func (p *pipe) run() {
	defer close(p.stopped)
	for p.awaitDial() {
		ctx, cancel := context.WithTimeout(p.ctx, p.cfg.timeout)
		slow := time.AfterFunc(p.cfg.timeout/3, p.dialIsSlow)
		conn, err := p.cfg.dial(ctx)
		slow.Stop()
		cancel()
		if err == nil {
			p.serve(conn)
		} else if p.ctx.Err() == nil {
			p.dialFailed(err)
		}
	}
}

// dialIsSlow calls onSlowDial if a call that was routed by its key may be waiting. Calls that name their node do
// not count. A survey makes such calls, and each survey would otherwise start the next one.
func (p *pipe) dialIsSlow() {
	p.mu.Lock()
	holdsUpACall := time.Now().Before(p.keyedDeadline)
	p.mu.Unlock()
	if holdsUpACall {
		p.cfg.onSlowDial()
	}
}

// awaitDial waits until the backoff has passed and a call is queued. It reports false if the pipe is closed.
func (p *pipe) awaitDial() bool {
	p.mu.Lock()
	failures := p.failures
	p.mu.Unlock()
	// The first failure is usually an idle connection that the server closed, so it gets no backoff.
	if failures > 1 {
		select {
		case <-time.After(Backoff(failures-2, p.cfg.timeout)):
		case <-p.ctx.Done():
		}
	}
	for p.ctx.Err() == nil {
		p.mu.Lock()
		waiting := p.queuedCalls()
		p.mu.Unlock()
		if waiting > 0 {
			return true
		}
		select {
		case <-p.wake:
		case <-p.ctx.Done():
		}
	}
	return false
}

func (p *pipe) dialFailed(err error) {
	p.mu.Lock()
	p.countFailure(err)
	p.contact = contact{at: time.Now(), failed: true}
	p.mu.Unlock()
	p.failQueued(&dialError{err})
}

// countFailure notes that a dial or a connection has failed. p.mu must be held.
func (p *pipe) countFailure(cause error) {
	if p.failures++; p.failures == 2 && !p.closed {
		p.outage.Raise(p.cfg.log, "cannot reach Redis", cause)
	}
}

// countSuccess notes that a command has succeeded. p.mu must be held.
func (p *pipe) countSuccess() {
	if p.failures > 0 {
		p.failures = 0
		p.outage.Clear(p.cfg.log, "Redis is in reach again")
	}
}

func (p *pipe) queuedCalls() (n int) {
	for lane := range p.queued {
		n += p.queued[lane].Len()
	}
	return n
}

func (p *pipe) failQueued(err error) {
	p.mu.Lock()
	calls := make([]*call, 0, p.queuedCalls())
	for lane := range p.queued {
		for p.queued[lane].Len() > 0 {
			calls = append(calls, p.queued[lane].Pop())
		}
	}
	p.mu.Unlock()
	p.fail(err, calls...)
}

func (p *pipe) fail(err error, calls ...*call) {
	for _, c := range calls {
		c.Reply, c.Err = nil, err
		p.cfg.settle(c)
	}
}

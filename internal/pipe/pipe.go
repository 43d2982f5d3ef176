// Package pipe carries concurrent calls over one full-duplex connection to one
// server. It knows nothing of locks, and leaves resending to its user.
//
// A writer goroutine dials, and sends whatever has queued up as one batch. A
// reader goroutine matches replies to calls in order. A watchdog timer, which
// runs only while there are calls, expires them and drops a silent connection.
// No caller is ever stuck in a read, so one that gives up disturbs no other.
package pipe

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/fifo"
)

// Config says how a Pipe connects and where it returns calls.
type Config struct {
	// Dial must return soon after its context ends.
	Dial func(context.Context) (redis.Conn, error)
	// Timeout bounds a dial, and is the measure for a silent server.
	Timeout time.Duration
	// Replicas, if positive, has each batch followed by a WAIT for that many.
	// WAIT blocks all that is behind it, so such calls need a Pipe of their own.
	Replicas int
	// Return gets each call back, once for each Send, with Reply or Err set.
	// It must not block, and may call Send.
	Return func(*Call)
	// Warn is told once when an outage begins. It must not block.
	Warn func(error)
}

// Urgent and ordinary calls queue apart and have a window each, so that a
// flood of either kind leaves the other half of the connection.
const (
	urgent = iota
	ordinary
	lanes

	window = 1024 // calls in flight, per lane
)

func (c *Call) lane() int {
	if c.Urgent {
		return urgent
	}
	return ordinary
}

// Pipe is safe for concurrent use. It dials when it gets its first call.
type Pipe struct {
	cfg     Config
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	wake    chan struct{} // tells the writer to look at its work again
	stopped chan struct{} // closed when the writer and reader have gone

	mu       sync.Mutex // guards the rest and every link; never held during I/O or Return
	queued   [lanes]fifo.Queue[*Call]
	link     *link // nil while there is no connection
	failures int   // dials and connections that failed since the last good reply
	patient  bool  // the server may be slow rather than gone: see patience
	watchdog *time.Timer
	watching bool
	closed   bool
}

// New returns a Pipe, which must be closed.
func New(cfg Config) *Pipe {
	p := &Pipe{cfg: cfg, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.watchdog = time.AfterFunc(time.Hour, p.watch)
	go p.run()
	return p
}

// Send queues one attempt at the call. It blocks only for a Direct call, and only briefly.
func (p *Pipe) Send(c *Call) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		p.fail(ErrClosed, c)
		return
	}
	p.queued[c.lane()].Push(c)
	if !p.watching {
		p.watching = true
		p.watchdog.Reset(p.watchInterval())
	}
	if c.Direct {
		c.Direct = false // whoever sends it again has other work
		p.exchangeDirectly(p.link)
	}
	more := p.queuedCalls() > 0
	p.mu.Unlock()
	if more {
		p.wakeWriter()
	}
}

// Close returns every call with ErrClosed and waits for the goroutines to end.
// It must not be called from Return.
func (p *Pipe) Close() {
	p.mu.Lock()
	p.closed = true
	p.watchdog.Stop()
	link := p.link
	p.mu.Unlock()
	p.cancel()
	if link != nil {
		p.drop(link, ErrClosed)
	}
	p.failQueued(ErrClosed)
	<-p.stopped
}

func (p *Pipe) wakeWriter() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// run is the writer: it serves one connection after another.
func (p *Pipe) run() {
	defer close(p.stopped)
	for p.awaitDial() {
		ctx, cancel := context.WithTimeout(p.ctx, p.cfg.Timeout)
		conn, err := p.cfg.Dial(ctx)
		cancel()
		if err == nil {
			p.serve(conn)
		} else if p.ctx.Err() == nil {
			p.dialFailed(err)
		}
	}
}

// awaitDial waits out the backoff and then for a call. It reports false after Close.
func (p *Pipe) awaitDial() bool {
	p.mu.Lock()
	failures := p.failures
	p.mu.Unlock()
	// The first failure is mostly an idle connection that was closed: dial at once.
	if failures > 1 {
		select {
		case <-time.After(Backoff(failures-2, p.cfg.Timeout)):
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

// Backoff is the pause before retry number n, counted from 0. It doubles from
// 5 ms, with jitter, and stays small enough for several tries within timeout.
func Backoff(n int, timeout time.Duration) time.Duration {
	limit := min(5*time.Millisecond<<min(n, 6), timeout/8)
	return limit/2 + rand.N(limit/2+1)
}

func (p *Pipe) dialFailed(err error) {
	p.mu.Lock()
	p.failures++
	outageBegan := p.failures == 2
	p.mu.Unlock()
	if outageBegan {
		p.cfg.Warn(err)
	}
	p.failQueued(&DialError{err})
}

func (p *Pipe) queuedCalls() int { return p.queued[urgent].Len() + p.queued[ordinary].Len() }

func (p *Pipe) failQueued(err error) {
	p.mu.Lock()
	calls := make([]*Call, 0, p.queuedCalls())
	for lane := range p.queued {
		for p.queued[lane].Len() > 0 {
			calls = append(calls, p.queued[lane].Pop())
		}
	}
	p.mu.Unlock()
	p.fail(err, calls...)
}

func (p *Pipe) fail(err error, calls ...*Call) {
	for _, c := range calls {
		c.Reply, c.Err = nil, err
		p.cfg.Return(c)
	}
}

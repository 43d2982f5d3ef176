// Package route takes a call to the right server of a deployment, and sends it
// again until it has an answer or its time is up. It knows nothing of locks.
package route

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/pipe"
)

// DialFunc opens a connection to the server at addr.
type DialFunc func(ctx context.Context, addr string) (redis.Conn, error)

// Config describes the servers and how to reach them.
type Config struct {
	Addrs []string // one server, some nodes of a Cluster, or the Sentinels
	Fixed bool     // Dial reaches one server, whatever address it is given
	Dial  DialFunc

	Service      string // the master's name, if Addrs are Sentinels
	DialSentinel DialFunc

	Timeout time.Duration // for one call, resends included
	Warn    func(error)   // is told when an outage begins; must not block
}

// topology knows where keys are. Its methods do not block.
type topology interface {
	// locate returns errLocating while it is finding out, or the reason why it cannot.
	locate(key string) (addr string, err error)
	masters() ([]string, error)
	// moved takes a server's word for where a slot is now.
	moved(slot int, addr string)
	// suspect says that a server has failed, and may be about to be replaced.
	suspect()
}

var errLocating = errors.New("still finding the servers")

// Router is safe for concurrent use.
type Router struct {
	cfg      Config
	topology topology
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	mu         sync.RWMutex // guards the rest, and orders Close against a new pipe or worker
	pipes      map[lane]*pipe.Pipe
	subscriber subscriber
}

// lane names a pipe. Calls that wait for replicas have one for each number, so
// that a stalled replica delays only the calls that depend on it.
type lane struct {
	addr     string
	replicas int
}

type subscriber struct {
	addr string
	conn redis.Conn
}

// New returns a Router, which must be closed. It does not touch the network.
func New(cfg Config) *Router {
	r := &Router{cfg: cfg, pipes: map[lane]*pipe.Pipe{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if cfg.Service != "" {
		r.topology = &sentinels{router: r}
	} else {
		r.topology = newCluster(r)
	}
	return r
}

// Send starts the call and does not block. When Done is called, Err is nil,
// pipe.ErrClosed, pipe.ErrAbandoned, an ErrUnavailable or a permanent fault.
func (r *Router) Send(c *pipe.Call) {
	c.Deadline = time.Now().Add(r.cfg.Timeout)
	r.dispatch(c)
}

func (r *Router) dispatch(c *pipe.Call) {
	c.Asking = false
	if c.Node != "" {
		r.sendTo(c.Node, c)
	} else if addr, err := r.topology.locate(c.Key); err != nil {
		r.unlocated(c, err)
	} else {
		r.sendTo(addr, c)
	}
}

func (r *Router) sendTo(addr string, c *pipe.Call) {
	if p := r.pipeFor(lane{addr, c.Replicas}); p != nil {
		p.Send(c)
	} else {
		finish(c, pipe.ErrClosed)
	}
}

// pipeFor returns nil after Close.
func (r *Router) pipeFor(l lane) *pipe.Pipe {
	r.mu.RLock()
	p := r.pipes[l]
	r.mu.RUnlock()
	if p != nil {
		return p
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pipes[l] == nil && r.ctx.Err() == nil {
		r.pipes[l] = pipe.New(pipe.Config{
			Dial: func(ctx context.Context) (redis.Conn, error) {
				// A host that has vanished refuses nothing, and may have been replaced long ago.
				defer time.AfterFunc(r.cfg.Timeout/3, r.topology.suspect).Stop()
				return dialWithin(ctx, r.cfg.Dial, l.addr)
			},
			Timeout:  r.cfg.Timeout,
			Replicas: l.replicas,
			Return:   func(c *pipe.Call) { r.settle(l.addr, c) },
			Warn:     r.cfg.Warn,
		})
	}
	return r.pipes[l]
}

// retire closes the connections to a server that is no longer a master. Their
// calls are routed again: a demoted master can go on granting for seconds.
func (r *Router) retire(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l, p := range r.pipes {
		if l.addr == addr {
			delete(r.pipes, l)
			r.startLocked(p.Close)
		}
	}
	if conn := r.subscriber.conn; r.subscriber.addr == addr {
		r.subscriber = subscriber{}
		r.startLocked(func() { _ = conn.Close() })
	}
}

// start runs work in the background, unless the Router is closed. Close waits for it.
func (r *Router) start(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.startLocked(work)
}

func (r *Router) startLocked(work func()) {
	if r.ctx.Err() == nil {
		r.workers.Add(1)
		go func() {
			defer r.workers.Done()
			work()
		}()
	}
}

// Masters returns the address of every server that holds keys, for Call.Node.
// It waits for at most the timeout to find them.
func (r *Router) Masters(ctx context.Context) ([]string, error) {
	deadline := time.Now().Add(r.cfg.Timeout)
	for attempt := 0; ; attempt++ {
		addrs, err := r.topology.masters()
		switch {
		case err == nil, isPermanent(err):
			return addrs, err
		case time.Now().After(deadline):
			return nil, unavailable(err)
		case !sleep(ctx, pipe.Backoff(attempt, r.cfg.Timeout)):
			return nil, ctx.Err()
		}
	}
}

// DialSubscriber opens a connection to a master, which in a Cluster hears what
// is published on any. The Router closes the latest one if that master is replaced.
func (r *Router) DialSubscriber(ctx context.Context) (redis.Conn, error) {
	addrs, err := r.topology.masters()
	if err != nil {
		// Any key's server will do, and may be known when the whole list is not.
		addrs = []string{""}
		if addrs[0], err = r.topology.locate(""); err != nil {
			return nil, err
		}
	}
	addr := addrs[rand.N(len(addrs))]
	conn, err := dialWithin(ctx, r.cfg.Dial, addr)
	if err == nil {
		r.mu.Lock()
		r.subscriber = subscriber{addr, conn}
		r.mu.Unlock()
	}
	return conn, err
}

// Close fails the calls that remain and closes the connections.
func (r *Router) Close() {
	r.mu.Lock()
	r.cancel()
	pipes := r.pipes
	r.pipes = nil
	r.mu.Unlock()
	for _, p := range pipes {
		p.Close()
	}
	r.workers.Wait()
}

// dialWithin returns when ctx ends even if dial does not: a pool's Dial and
// redigo's TLS handshake take no context.
func dialWithin(ctx context.Context, dial DialFunc, addr string) (redis.Conn, error) {
	type dialed struct {
		conn redis.Conn
		err  error
	}
	result := make(chan dialed)
	go func() {
		conn, err := dial(ctx, addr)
		select {
		case result <- dialed{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case d := <-result:
		return d.conn, d.err
	case <-ctx.Done():
		return nil, errors.New("connecting took longer than the command timeout")
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

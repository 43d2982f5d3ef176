package wire

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

// dialFunc opens a connection to the server at addr.
type dialFunc func(ctx context.Context, addr string) (redis.Conn, error)

// routerConfig describes the servers and how to reach them.
type routerConfig struct {
	Addrs []string // one server, some nodes of a Cluster, or the Sentinels
	Fixed bool     // Dial reaches one server, whatever address it is given
	Dial  dialFunc

	Service      string // the master's name, if Addrs are Sentinels
	DialSentinel dialFunc

	Timeout time.Duration // for one call, resends included
	Log     Log
}

// topology knows where keys are. Its methods do not block.
type topology interface {
	// locate returns errLocating while it is finding out, or the reason why it cannot.
	locate(key string) (addr string, err error)
	masters() ([]string, error)
	// isOneServer reports whether all keys are on one server. It is false for a Cluster, and for servers that may
	// turn out to be one.
	isOneServer() bool
	// moved records that a MOVED reply has named addr as the slot's master.
	moved(slot int, addr string)
	// suspect says that a server has failed, and may be about to be replaced.
	suspect()
}

var errLocating = errors.New("still finding the servers")

// Router takes requests to the servers of one deployment. It is safe for
// concurrent use, and must be closed.
type Router struct {
	cfg        routerConfig
	topology   topology
	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
	// spareCalls belongs to the Router. A global pool would carry channels in and
	// out of the bubbles of testing/synctest, which forbids that.
	spareCalls sync.Pool
	// redirectedTo has the addresses that redirects have named since the last retireStrays.
	redirectedTo sync.Map
	// serversUnknown is set while calls are held up because the topology has failed to find their server.
	serversUnknown atomic.Bool
	// mergingDisabled is set permanently once a call has failed in a merged command and then succeeded alone.
	mergingDisabled atomic.Bool

	mu         sync.RWMutex // guards the rest, and orders Close against a new pipe or goroutine
	pipes      map[pipeKey]*pipe
	subscriber subscriber
}

// pipeKey names a pipe. Calls that wait for replicas have one for each number of
// replicas, so that a stalled replica delays only the calls that depend on it.
type pipeKey struct {
	addr     string
	replicas int
}

func newRouter(cfg routerConfig) *Router {
	r := &Router{cfg: cfg, pipes: map[pipeKey]*pipe{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	if cfg.Service != "" {
		r.topology = newSentinels(r)
	} else {
		r.topology = newCluster(r)
	}
	return r
}

// dispatch makes the next attempt, on the server that is now believed to have the key.
func (r *Router) dispatch(c *call) {
	c.asking = false
	if c.Node != "" {
		r.sendTo(c.Node, c)
	} else if addr, err := r.topology.locate(c.Key); err != nil {
		r.awaitLocation(c, err)
	} else {
		if r.serversUnknown.Load() { // reading first spares the usual call a write to shared memory
			r.serversUnknown.Store(false)
		}
		r.sendTo(addr, c)
	}
}

func (r *Router) sendTo(addr string, c *call) {
	r.planMerging(c)
	if p := r.pipeFor(pipeKey{addr, c.Replicas}); p != nil {
		p.send(c)
	} else {
		c.fail(ErrClosed)
	}
}

// pipeFor returns the pipe for key, and creates it if there is none. It returns nil after Close.
func (r *Router) pipeFor(key pipeKey) *pipe {
	r.mu.RLock()
	p := r.pipes[key]
	r.mu.RUnlock()
	if p != nil {
		return p
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pipes[key] == nil && r.ctx.Err() == nil {
		r.pipes[key] = newPipe(pipeConfig{
			dial: func(ctx context.Context) (redis.Conn, error) { return dialWithin(ctx, r.cfg.Dial, key.addr) },
			// A dial to a host that has vanished hangs, and does not fail. Another
			// server may have replaced that host long ago, so look for one meanwhile.
			onSlowDial: r.topology.suspect,
			timeout:    r.cfg.Timeout,
			replicas:   key.replicas,
			settle:     func(c *call) { r.settle(key.addr, c) },
			log:        r.cfg.Log,
		})
	}
	return r.pipes[key]
}

// retire closes the connections to a server that is no longer a master, and their calls are routed again. We cannot
// wait for the server to refuse them: a demoted master can continue to grant locks for seconds.
func (r *Router) retire(addr string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retireLocked(func(other string) bool { return other == addr })
}

// retireStrays closes the connections to every server that is not in keep. Such connections come from redirects,
// and from calls that were routed just before their server was retired. A node that a redirect has named since the
// last call is kept too, since a slot may be migrating to it.
func (r *Router) retireStrays(keep ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retireLocked(func(addr string) bool {
		_, inUse := r.redirectedTo.Load(addr)
		return !inUse && !slices.Contains(keep, addr)
	})
	r.redirectedTo.Clear()
}

func (r *Router) retireLocked(matches func(addr string) bool) {
	for key, p := range r.pipes {
		if matches(key.addr) {
			delete(r.pipes, key)
			r.backgroundLocked(p.close)
		}
	}
	if conn := r.subscriber.conn; conn != nil && matches(r.subscriber.addr) {
		r.subscriber = subscriber{}
		r.backgroundLocked(func() { _ = conn.Close() })
	}
}

// background runs work in the background, unless the Router is closed. Close waits for it.
func (r *Router) background(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.backgroundLocked(work)
}

func (r *Router) backgroundLocked(work func()) {
	if r.ctx.Err() == nil {
		r.goroutines.Add(1)
		go func() {
			defer r.goroutines.Done()
			work()
		}()
	}
}

// Close fails the calls that remain and closes the connections.
func (r *Router) Close() {
	r.mu.Lock()
	r.cancel()
	pipes := r.pipes
	r.pipes = nil
	r.mu.Unlock()
	for _, p := range pipes {
		p.close()
	}
	r.goroutines.Wait()
}

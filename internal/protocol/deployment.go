package protocol

import (
	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/wire"
)

// Deployment is the Store for servers among which each key has one master: one
// server, a master that Sentinels watch, or a Cluster.
type Deployment struct {
	router  *wire.Router
	scripts Scripts
	inbox   *inbox
}

// Scripts are the published Lua scripts that a Deployment sends.
type Scripts struct {
	Acquire, Extend, Release, Resume, Reap, Inspect *wire.Script
	// These two are optional. Without them, each call has a command of its own.
	MergedExtend, MergedRelease *wire.Script
}

// NewScript prepares a script's source for [Scripts].
func NewScript(source string) *wire.Script { return wire.NewScript(source) }

// Open returns the Deployment at url. It does not touch the network, so it fails only on a bad URL.
func Open(url string, scripts Scripts, opts Options) (*Deployment, error) {
	target, err := opts.Target(url)
	if err != nil {
		return nil, err
	}
	return OpenEndpoint(target, scripts, opts), nil
}

// OpenEndpoint is Open for a URL that has been parsed.
func OpenEndpoint(target wire.Endpoint, scripts Scripts, opts Options) *Deployment {
	return NewDeployment(wire.Open(target, opts), scripts, opts)
}

// OpenPool returns the Deployment that the pool's dial function reaches.
func OpenPool(pool *redis.Pool, scripts Scripts, opts Options) *Deployment {
	return NewDeployment(wire.OpenPool(pool, opts), scripts, opts)
}

// NewDeployment returns the Deployment that router reaches. Closing it closes the router.
func NewDeployment(router *wire.Router, scripts Scripts, opts Options) *Deployment {
	return &Deployment{router, scripts, newInbox(router, opts)}
}

// Listen implements [Store].
func (d *Deployment) Listen(waiter string) Listener { return d.inbox.listen(waiter) }

// Unreachable implements [Store].
func (d *Deployment) Unreachable() bool { return d.router.Unreachable() }

// Close implements [Store].
func (d *Deployment) Close() {
	d.router.Close()
	d.inbox.close()
}

package lualock

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/fifo"
	"github.com/lualock/lualock/internal/logs"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/quorum"
	"github.com/lualock/lualock/internal/schedule"
)

// Client takes locks on one Redis deployment. It is safe for concurrent use,
// and must be closed.
type Client struct {
	store     protocol.Store
	defaults  *terms
	timeout   time.Duration
	report    reporter
	leases    *schedule.Scheduler[*Lock] // every lock that is held
	contended contention
	resuming  fifo.Lines // calls that resume one hold take turns
	unsettled sync.Map   // maps resumption.key to *unsettled

	// Close holds mu while it closes the closing channel. A new claim or hold checks that channel under mu. So
	// either it starts first and Close sees it, or it sees that the client is closing.
	mu      sync.RWMutex
	closing chan struct{}
	// busy counts the claims that Close must wait for. A claim is done when it has failed and been cleaned up, or
	// when the hold that it became has ended.
	busy sync.WaitGroup

	closeOnce sync.Once
	closeErr  error
}

// Open returns a client for the deployment at url. It does not touch the network,
// so it fails only with [ErrInvalid]; use [Client.Ping] to check the server.
//
//	redis://[[user]:password@]host[:port][/db]    one server, or one node of a Cluster
//	redis://[[user]:password@]host,host,...       nodes of a Cluster
//	redis+sentinel://[[user]:password@]host,host,.../service[/db]
//	unix://[[user]:password@]/path[?db=n]
//
// rediss and rediss+sentinel use TLS, and valkey and valkeys mean redis and
// rediss. A login for the Sentinels themselves goes in the parameters
// sentinel_username and sentinel_password.
//
// The URL may be one that go-redis, redis-py or ioredis also uses. Their parameters
// for the login, the database and TLS are used, and those that tune pools, timeouts
// and retries are ignored. Any other is refused. cluster=false says that the host is
// one endpoint, such as a proxy. docs/connecting.md lists them all.
func Open(url string, opts ...ClientOption) (*Client, error) {
	s, err := newSettings(opts, false)
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	c := newClient(s)
	if c.store, err = protocol.Open(url, scripts, c.storeOptions(s)); err != nil {
		return nil, fmt.Errorf("lualock: %w: %w", ErrInvalid, err)
	}
	return c, nil
}

// OpenQuorum returns a client whose locks are held on a majority of independent
// servers, as in Redlock. It asks them all at once and returns as soon as the
// outcome is certain, so a minority may be down or slow. Like [Open], it does
// not touch the network.
//
// A quorum offers exclusive holds only, and its waiters poll, in no order.
// Shared holds, fences, replicas and legacy takeover match [errors.ErrUnsupported].
// One server named twice is [ErrInvalid].
func OpenQuorum(urls []string, opts ...ClientOption) (*Client, error) {
	s, err := newSettings(opts, true)
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	c := newClient(s)
	if c.store, err = quorum.Open(urls, scripts, c.storeOptions(s)); err != nil {
		return nil, fmt.Errorf("lualock: %w", invalid("%v", err))
	}
	return c, nil
}

// New returns a client that opens its own connections with pool's dial function.
// It never takes a connection from the pool, so an exhausted pool cannot starve a
// renewal, and closing either leaves the other open. It does not touch the network,
// and fails only with [ErrInvalid]. A pool dials one server, so a Cluster needs [Open].
func New(pool *redis.Pool, opts ...ClientOption) (*Client, error) {
	s, err := newSettings(opts, false)
	switch {
	case err != nil:
	case pool == nil || pool.Dial == nil && pool.DialContext == nil:
		err = invalid("the pool needs a Dial or DialContext function")
	case s.tlsConfig != nil || s.dialer != nil || s.dialOptions != nil || s.credentials != nil:
		err = invalid("New dials as the pool does: set TLS, the dialer, dial options and credentials there, or use Open")
	}
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	c := newClient(s)
	c.store = protocol.OpenPool(pool, scripts, c.storeOptions(s))
	return c, nil
}

// newClient returns a client that has no store yet.
func newClient(s *settings) *Client {
	return &Client{
		defaults: s.terms,
		timeout:  s.timeout,
		report:   reporter{observers: s.observers, logs: logs.Log{Logger: s.logger}},
		leases:   schedule.New((*Lock).tick),
		closing:  make(chan struct{}),
	}
}

func (c *Client) storeOptions(s *settings) protocol.Options {
	return protocol.Options{
		TLSConfig: s.tlsConfig, Dialer: s.dialer, DialOptions: s.dialOptions, Credentials: s.credentials,
		Timeout: s.timeout, Log: c.report.logs.Tell,
	}
}

// Stats is a client's own figures at one moment.
type Stats struct {
	_ struct{}
	// Held counts the holds that have not ended.
	Held int
	// Waiting counts the calls that have found their lock held, or the server out of reach, and wait on.
	Waiting int
	// Unreachable is true if the client's latest attempt to reach a server failed: any master of
	// a Cluster, or so many of a quorum that no majority is left. An idle client makes no
	// attempts, so it keeps its last answer. [Client.Ping] makes one.
	Unreachable bool
}

// Stats returns the client's own figures. It asks no server.
func (c *Client) Stats() Stats {
	return Stats{Held: c.leases.Len(), Waiting: int(c.contended.waiting.Load()), Unreachable: c.store.Unreachable()}
}

// Ping checks that the server answers and accepts the login. Unlike other
// calls it does not try again after a failed dial.
func (c *Client) Ping(ctx context.Context) error {
	r := request(ctx, c, func(scope *protocol.Scope) protocol.Call[struct{}] {
		return c.store.Ping(protocol.PingRequest{Scope: scope})
	})
	if r.Err != nil {
		return fmt.Errorf("lualock: ping: %w", r.Err)
	}
	return nil
}

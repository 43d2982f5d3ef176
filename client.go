package lualock

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/uuid"

	"github.com/lualock/lualock/internal/endpoint"
	"github.com/lualock/lualock/internal/inbox"
	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/internal/route"
	"github.com/lualock/lualock/internal/schedule"
)

// Client takes locks on one Redis deployment. It is safe for concurrent use,
// and must be closed.
type Client struct {
	servers   transport
	inbox     *inbox.Inbox // of hand-off messages
	defaults  *terms
	timeout   time.Duration
	report    reporter
	leases    *schedule.Scheduler[*Lock] // every lock that is held
	contended contention
	outcomes  sync.Pool

	// mu orders the closing of closing against the start of a claim or a hold.
	mu      sync.RWMutex
	closing chan struct{}
	// busy counts claims. Each is done when it has failed and been cleaned up
	// after, or when the hold that it became has ended.
	busy sync.WaitGroup

	closeOnce sync.Once
	closeErr  error
}

// transport is all that locks need of sockets and servers.
type transport interface {
	Send(*pipe.Call)
	Close()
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
func Open(url string, opts ...ClientOption) (*Client, error) {
	s, err := newSettings(opts, false)
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	target, err := endpoint.Parse(url)
	if err != nil {
		return nil, fmt.Errorf("lualock: %w: %w", ErrInvalid, err)
	}
	return newSingleClient(s, s.dialer(target).RouteConfig()), nil
}

// New returns a client that dials as pool does. It borrows nothing from the
// pool, so an exhausted pool cannot starve a renewal, and closing either leaves
// the other open. It does not touch the network, and fails only with [ErrInvalid].
// A pool dials one server, so a Cluster needs [Open].
func New(pool *redis.Pool, opts ...ClientOption) (*Client, error) {
	s, err := newSettings(opts, false)
	switch {
	case err != nil:
	case pool == nil || pool.Dial == nil && pool.DialContext == nil:
		err = invalid("the pool needs a Dial or DialContext function")
	case s.dialOptions != nil || s.credentials != nil:
		err = invalid("New dials as the pool does: set dial options and credentials there, or use Open")
	}
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	return newSingleClient(s, endpoint.PoolConfig(pool)), nil
}

// newSingleClient is for any deployment in which each key has one master.
func newSingleClient(s *settings, cfg route.Config) *Client {
	c := newClient(s)
	router := c.newRouter(cfg)
	c.connect(router, router.DialSubscriber)
	return c
}

func newClient(s *settings) *Client {
	return &Client{
		defaults: s.terms,
		timeout:  s.timeout,
		report:   reporter{observers: s.observers, logger: s.logger},
		leases:   schedule.New((*Lock).tick),
		closing:  make(chan struct{}),
	}
}

// connect completes newClient. dialSubscriber is nil if no waiter ever has a place.
func (c *Client) connect(servers transport, dialSubscriber func(context.Context) (redis.Conn, error)) {
	c.servers = servers
	c.inbox = inbox.New("lualock:"+uuid.NewString(), dialSubscriber, c.timeout)
}

func (c *Client) newRouter(cfg route.Config) *route.Router {
	cfg.Timeout = c.timeout
	cfg.Warn = func(err error) { c.report.warn(context.Background(), "cannot reach Redis", err) }
	return route.New(cfg)
}

// Ping checks that the server answers and accepts the login. Unlike other
// calls it does not try again after a failed dial.
func (c *Client) Ping(ctx context.Context) error {
	if err := c.exchange(ctx, &pipe.Call{Command: "PING", FailFast: true}); err != nil {
		return fmt.Errorf("lualock: ping: %w", err)
	}
	return nil
}

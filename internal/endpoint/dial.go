package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/internal/route"
)

// Dialer opens connections as an Endpoint and its user's settings say.
type Dialer struct {
	Endpoint
	// Options come after what the URL says, and so override it.
	Options []redis.DialOption
	// Credentials, if set, is asked at each dial and overrides both.
	Credentials func(context.Context) (user, password string, err error)
}

// Dial opens a connection to the server at addr, logs in and selects the database.
func (d Dialer) Dial(ctx context.Context, addr string) (redis.Conn, error) {
	login := d.Login
	options := append([]redis.DialOption{redis.DialUseTLS(d.TLS), redis.DialDatabase(d.DB)}, login.options()...)
	options = append(options, d.Options...)
	if d.Credentials != nil {
		var err error
		if login.User, login.Password, err = d.Credentials(ctx); err != nil {
			return nil, fmt.Errorf("get credentials: %w", err)
		}
		options = append(options, login.options()...)
	}
	dial := pipe.DialDirect
	if d.TLS || len(d.Options) > 0 {
		dial = redis.DialContext // options are opaque, and may bear on the socket
	}
	conn, err := dial(ctx, d.Network, addr, options...)
	return conn, withoutPassword(err)
}

// DialSentinel opens a connection to a Sentinel, which has a login of its own and no databases.
func (d Dialer) DialSentinel(ctx context.Context, addr string) (redis.Conn, error) {
	options := slices.Concat([]redis.DialOption{redis.DialUseTLS(d.TLS)}, d.Options, d.SentinelLogin.options())
	conn, err := redis.DialContext(ctx, d.Network, addr, append(options, redis.DialDatabase(0))...)
	return conn, withoutPassword(err)
}

// RouteConfig returns the part of a router's Config that the URL and the dialer decide.
func (d Dialer) RouteConfig() route.Config {
	return route.Config{Addrs: d.Addrs, Fixed: d.Network == "unix", Dial: d.Dial, Service: d.Service, DialSentinel: d.DialSentinel}
}

func (l Login) options() []redis.DialOption {
	if l.User != "" {
		// With no password redigo would skip AUTH and stay the default user.
		// A user who needs none accepts any.
		l.Password = cmp.Or(l.Password, "none")
	}
	return []redis.DialOption{redis.DialUsername(l.User), redis.DialPassword(l.Password)}
}

// PoolConfig is RouteConfig for a router that dials as the pool does, and borrows nothing from it.
func PoolConfig(pool *redis.Pool) route.Config {
	dial, dialContext := pool.Dial, pool.DialContext
	if dialContext == nil {
		dialContext = func(context.Context) (redis.Conn, error) { return dial() }
	}
	return route.Config{Addrs: []string{"pool"}, Fixed: true, Dial: func(ctx context.Context, _ string) (redis.Conn, error) {
		conn, err := dialContext(ctx)
		return conn, withoutPassword(err)
	}}
}

// withoutPassword cuts the arguments that a server echoes when it does not know AUTH.
func withoutPassword(err error) error {
	var reply redis.Error
	if errors.As(err, &reply) {
		if kept, _, echoes := strings.Cut(string(reply), ", with args beginning with"); echoes {
			return redis.Error(kept)
		}
	}
	return err
}

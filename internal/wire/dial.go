package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// Options are the settings of a Router that its URL does not give.
type Options struct {
	// TLSConfig, if set, turns TLS on and replaces the URL's TLS parameters. It is never changed.
	TLSConfig *tls.Config
	// Dialer, if set, opens each socket. TLS goes on top of it.
	Dialer func(ctx context.Context, network, addr string) (net.Conn, error)
	// DialOptions are applied last, so they override TLSConfig, Dialer and the URL.
	DialOptions []redis.DialOption
	// Credentials, if set, is asked at each dial. It overrides both the URL and DialOptions.
	Credentials func(context.Context) (user, password string, err error)
	// Timeout bounds one request, with all its attempts.
	Timeout time.Duration
	// Log is called when an outage or another lasting problem begins and ends.
	Log Log
}

// Target is [Parse] for a URL that is to be opened with these options. It also reads
// the files that the URL names, so that a bad one is found before the first dial.
func (o Options) Target(url string) (Endpoint, error) {
	target, err := Parse(url)
	if err == nil {
		_, err = dialer{target, o}.tlsConfig()
	}
	return target, err
}

// Open returns a Router for the servers that target names. It does not touch the network.
func Open(target Endpoint, opts Options) *Router {
	d := dialer{target, opts.forInProcess(target)}
	return newRouter(routerConfig{
		Addrs: target.Addrs, Fixed: target.Network == "unix" || target.OneEndpoint, Dial: d.dial,
		Service: target.Service, DialSentinel: d.dialSentinel,
		Timeout: opts.Timeout, Log: opts.Log,
	})
}

// OpenPool returns a Router that opens its own connections with the pool's dial
// function. It never takes a connection from the pool. Of opts it uses only Timeout and Log.
func OpenPool(pool *redis.Pool, opts Options) *Router {
	dial, dialContext := pool.Dial, pool.DialContext
	if dialContext == nil {
		dialContext = func(context.Context) (redis.Conn, error) { return dial() }
	}
	return newRouter(routerConfig{
		Addrs: []string{"pool"}, Fixed: true, Timeout: opts.Timeout, Log: opts.Log,
		Dial: func(ctx context.Context, _ string) (redis.Conn, error) {
			conn, err := dialContext(ctx)
			return conn, withoutPassword(err)
		},
	})
}

type dialer struct {
	Endpoint
	Options
}

// dial opens a connection to the server at addr, logs in and selects the database.
func (d dialer) dial(ctx context.Context, addr string) (redis.Conn, error) {
	login := d.Login
	options := slices.Concat([]redis.DialOption{redis.DialDatabase(d.DB)}, login.options(), d.DialOptions)
	if d.Credentials != nil {
		var err error
		if login.User, login.Password, err = d.Credentials(ctx); err != nil {
			return nil, fmt.Errorf("get credentials: %w", err)
		}
		options = append(options, login.options()...)
	}
	return d.connect(ctx, addr, options)
}

// dialSentinel opens a connection to a Sentinel, which has a login of its own and no databases.
func (d dialer) dialSentinel(ctx context.Context, addr string) (redis.Conn, error) {
	return d.connect(ctx, addr, slices.Concat(d.DialOptions, d.SentinelLogin.options(), []redis.DialOption{redis.DialDatabase(0)}))
}

func (l Login) options() []redis.DialOption {
	if l.User != "" {
		// Without a password, redigo would skip AUTH and stay the default user. Redis accepts any password for a
		// user who needs none, so we send a dummy.
		l.Password = cmp.Or(l.Password, "none")
	}
	return []redis.DialOption{redis.DialUsername(l.User), redis.DialPassword(l.Password)}
}

// dialWithin returns when ctx ends even if dial does not: a pool's Dial and
// redigo's TLS handshake take no context, and a user's dialer may ignore it.
func dialWithin(ctx context.Context, dial dialFunc, addr string) (redis.Conn, error) {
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

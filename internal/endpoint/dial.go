package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gomodule/redigo/redis"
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
	conn, err := redis.DialContext(ctx, d.Network, addr, options...)
	return conn, withoutPassword(err)
}

func (l Login) options() []redis.DialOption {
	if l.User != "" {
		// With no password redigo would skip AUTH and stay the default user.
		// A user who needs none accepts any.
		l.Password = cmp.Or(l.Password, "none")
	}
	return []redis.DialOption{redis.DialUsername(l.User), redis.DialPassword(l.Password)}
}

// PoolDialer returns a function that dials as the pool does, and borrows nothing from it.
func PoolDialer(pool *redis.Pool) func(context.Context, string) (redis.Conn, error) {
	dial, dialContext := pool.Dial, pool.DialContext
	if dialContext == nil {
		dialContext = func(context.Context) (redis.Conn, error) { return dial() }
	}
	return func(ctx context.Context, _ string) (redis.Conn, error) {
		conn, err := dialContext(ctx)
		return conn, withoutPassword(err)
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

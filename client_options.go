package lualock

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"github.com/gomodule/redigo/redis"
)

const defaultCommandTimeout = 3 * time.Second

// ClientOption configures a [Client]. A bad value makes the constructor fail
// with [ErrInvalid].
type ClientOption struct {
	apply func(*settings) error
}

// settings is what the options of one constructor add up to.
type settings struct {
	defaults    []Option
	tlsConfig   *tls.Config
	dialer      func(ctx context.Context, network, addr string) (net.Conn, error)
	dialOptions []redis.DialOption
	credentials func(context.Context) (user, password string, err error)
	timeout     time.Duration
	logger      *slog.Logger // nil: whatever slog.Default is at the time
	observers   []func(context.Context, Event)

	terms *terms // the result of applying defaults
}

func newSettings(opts []ClientOption, quorum bool) (*settings, error) {
	s := &settings{timeout: defaultCommandTimeout}
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, invalid("a ClientOption must come from one of the With functions")
		}
		if err := opt.apply(s); err != nil {
			return nil, err
		}
	}
	base := terms{ttl: defaultTTL, margin: unset, maxWait: unset, maxHold: unset, quorum: quorum}
	var err error
	s.terms, err = base.with(s.defaults)
	return s, err
}

// WithDefaults gives options to every hold of the client; a call's own options
// win. It accepts only [WithTTL], [WithSafetyMargin], [WithMaxWait], [WithLabel],
// [WithFence] and [WithMinReplicas].
func WithDefaults(opts ...Option) ClientOption {
	return ClientOption{func(s *settings) error {
		for _, opt := range opts {
			if !opt.isDefault {
				return invalid("only the TTL, safety margin, maximum wait, label, fence and replicas can be defaults")
			}
		}
		s.defaults = append(s.defaults, opts...)
		return nil
	}}
}

// WithTLSConfig turns TLS on, whatever the URL's scheme, for every server and
// Sentinel. It replaces the URL's TLS parameters, so a URL cannot switch off a check
// that cfg asks for. The client keeps a copy of cfg. [New] refuses this option.
//
// If cfg has no ServerName, a certificate must name the host that is dialed. A
// server that is dialed by IP address is also accepted under a host name of the URL.
func WithTLSConfig(cfg *tls.Config) ClientOption {
	return ClientOption{func(s *settings) error {
		if cfg == nil {
			return invalid("the TLS configuration is nil")
		}
		s.tlsConfig = cfg.Clone()
		return nil
	}}
}

// WithDialer has dial open every connection, to servers and to Sentinels. TLS, if
// it is on, goes on top of what dial returns. The context bounds the dial and not
// the connection, and dial may be called concurrently. [New] refuses this option.
func WithDialer(dial func(ctx context.Context, network, addr string) (net.Conn, error)) ClientOption {
	return ClientOption{func(s *settings) error {
		if dial == nil {
			return invalid("the dialer is nil")
		}
		s.dialer = dial
		return nil
	}}
}

// WithDialOptions passes options to redigo. They override what the URL,
// [WithTLSConfig] and [WithDialer] say. [New] refuses them.
func WithDialOptions(opts ...redis.DialOption) ClientOption {
	return ClientOption{func(s *settings) error {
		s.dialOptions = append(s.dialOptions, opts...)
		return nil
	}}
}

// WithCredentials asks get for the login at each dial, in place of the URL's.
// An error from get counts as [ErrUnavailable]. It is not used for Sentinels, and
// [New] refuses it.
func WithCredentials(get func(context.Context) (user, password string, err error)) ClientOption {
	return ClientOption{func(s *settings) error {
		if get == nil {
			return invalid("the credentials function is nil")
		}
		s.credentials = get
		return nil
	}}
}

// WithCommandTimeout bounds one exchange with Redis, resends included. The
// default is 3 s. A connection that is silent for a third of it, or for twice
// its usual round trip if that is longer, is replaced.
func WithCommandTimeout(d time.Duration) ClientOption {
	return ClientOption{func(s *settings) error {
		if d <= 0 {
			return invalid("the command timeout must be positive, not %v", d)
		}
		s.timeout = d
		return nil
	}}
}

// WithLogger sets where the client warns of outages, lost locks and failed
// releases. The default is [slog.Default]. Nothing is logged while all is well.
//
// A lasting problem gets one warning, and a line at the info level when it ends. After
// ten like warnings about single locks, further ones are counted in a line every 10 s.
func WithLogger(l *slog.Logger) ClientOption {
	return ClientOption{func(s *settings) error {
		if l == nil {
			return invalid("the logger is nil")
		}
		s.logger = l
		return nil
	}}
}

// WithObserver has f called with every [Event], and with the values of the
// context that the lock was asked for with. It may be given more than once.
//
// Observers run in order on a goroutine of their own, shortly after the event,
// so a slow one delays no call, renewal or deadline. Events wait in memory for
// it. If over 65,536 do, that is logged, and those for successful renewals are
// dropped. A panic in f is logged, and does not end the process.
func WithObserver(f func(context.Context, Event)) ClientOption {
	return ClientOption{func(s *settings) error {
		if f == nil {
			return invalid("the observer is nil")
		}
		s.observers = append(s.observers, f)
		return nil
	}}
}

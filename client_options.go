package lualock

import (
	"context"
	"log/slog"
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
	dialOptions []redis.DialOption
	credentials func(context.Context) (user, password string, err error)
	timeout     time.Duration
	logger      *slog.Logger // nil: whatever slog.Default is at the time
	observers   []func(context.Context, Event)

	terms *terms // made of defaults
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
// win. It accepts only [WithTTL], [WithSafetyMargin], [WithLabel], [WithFence]
// and [WithMinReplicas].
func WithDefaults(opts ...Option) ClientOption {
	return ClientOption{func(s *settings) error {
		for _, opt := range opts {
			if !opt.isDefault {
				return invalid("only the TTL, safety margin, label, fence and replicas can be defaults")
			}
		}
		s.defaults = append(s.defaults, opts...)
		return nil
	}}
}

// WithDialOptions passes options to redigo, such as TLS roots, a client
// certificate or a dialer. They override what the URL says. [New] refuses them.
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
// default is 3 s. A connection that is silent for a third of it is replaced.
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
// it; while over 65,536 do, those for successful renewals are dropped.
func WithObserver(f func(context.Context, Event)) ClientOption {
	return ClientOption{func(s *settings) error {
		if f == nil {
			return invalid("the observer is nil")
		}
		s.observers = append(s.observers, f)
		return nil
	}}
}

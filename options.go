package lualock

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	defaultTTL = 30 * time.Second
	minTTL     = 10 * time.Millisecond
	maxTTL     = 30 * 24 * time.Hour

	maxNameBytes  = 4096
	maxLabelBytes = 256

	unset time.Duration = -1
)

// Option sets one term of a hold. Of two options of one kind, the later wins.
// A bad value makes the call that gets it fail with [ErrInvalid].
type Option struct {
	apply     func(*terms) error
	isDefault bool // WithDefaults accepts it
}

// terms is what the options of one call add up to. It does not change once
// checked, so locks that were given no options share the client's.
type terms struct {
	ttl     time.Duration
	margin  time.Duration // or unset
	maxWait time.Duration // or unset
	fixed   bool
	label   string
}

var defaultTerms = terms{ttl: defaultTTL, margin: unset, maxWait: unset}

// WithTTL sets the lease: how long the lock outlives a holder that dies. The
// default is 30 s, and the range 10 ms to 30 days. It is renewed every third.
func WithTTL(d time.Duration) Option {
	return Option{isDefault: true, apply: func(t *terms) error {
		t.ttl = d
		return checkLease("the TTL", d)
	}}
}

// WithoutRenewal makes the lease fixed. Unless the caller extends it with
// [Lock.Extend], the hold ends with [ErrLost] when it runs out.
func WithoutRenewal() Option {
	return Option{apply: func(t *terms) error {
		t.fixed = true
		return nil
	}}
}

// WithSafetyMargin makes the holder give up d before its lease ends, to leave
// time for its work to stop and for clocks to drift. The default is a tenth of
// the lease. It must be less than half the TTL.
func WithSafetyMargin(d time.Duration) Option {
	return Option{isDefault: true, apply: func(t *terms) error {
		t.margin = d
		return checkNotNegative("the safety margin", d)
	}}
}

// WithMaxWait bounds the whole wait for a lock, and nothing else. With 0 the
// lock is tried once. By default only the context bounds the wait.
func WithMaxWait(d time.Duration) Option {
	return Option{apply: func(t *terms) error {
		t.maxWait = d
		return checkNotNegative("the maximum wait", d)
	}}
}

// WithLabel adds text to the token, such as a host name, to show operators who
// holds the lock. It must be printable UTF-8 of at most 256 bytes.
func WithLabel(label string) Option {
	return Option{isDefault: true, apply: func(t *terms) error {
		t.label = label
		unprintable := func(r rune) bool { return !unicode.IsGraphic(r) }
		if len(label) > maxLabelBytes || !utf8.ValidString(label) || strings.ContainsFunc(label, unprintable) {
			return invalid("the label must be printable UTF-8 of at most %d bytes, not %.40q", maxLabelBytes, label)
		}
		return nil
	}}
}

// with returns the terms that opts make of t, once they are checked.
func (t *terms) with(opts []Option) (*terms, error) {
	if len(opts) == 0 {
		return t, nil
	}
	changed := *t
	for _, opt := range opts {
		if opt.apply == nil {
			return nil, invalid("an Option must come from one of the With functions")
		}
		if err := opt.apply(&changed); err != nil {
			return nil, err
		}
	}
	return &changed, changed.check()
}

// check refuses options that are each valid and do not go together.
func (t *terms) check() error {
	if t.margin >= t.ttl/2 {
		return invalid("the safety margin, %v, must be less than half the lease, %v", t.margin, t.ttl)
	}
	return nil
}

// trustUntil is how long a lease of ttl is believed, once the request for it
// is confirmed. The server cannot have started it before the request was sent.
func (t *terms) trustUntil(sent time.Time, ttl time.Duration) time.Time {
	if t.margin == unset {
		return sent.Add(ttl - ttl/10)
	}
	return sent.Add(ttl - t.margin)
}

func checkName(name string) error {
	if name == "" || len(name) > maxNameBytes {
		return invalid("a name must have 1 to %d bytes, not %d", maxNameBytes, len(name))
	}
	return nil
}

func checkLease(what string, d time.Duration) error {
	if d < minTTL || d > maxTTL {
		return invalid("%s must be from 10ms to 30 days, not %v", what, d)
	}
	return nil
}

func checkNotNegative(what string, d time.Duration) error {
	if d < 0 {
		return invalid("%s must not be negative, and is %v", what, d)
	}
	return nil
}

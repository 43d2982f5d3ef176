package lualock

import (
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const maxLabelBytes = 256

// Option sets one term of a hold. Of two options of one kind, the later wins.
// A bad value makes the call that gets it fail with [ErrInvalid].
type Option struct {
	apply     func(*terms) error
	isDefault bool // WithDefaults accepts it
}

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
	return Option{isDefault: true, apply: func(t *terms) error {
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

// WithMinHold keeps the lock taken for at least d from the grant, even if the
// holder releases or dies sooner, so that a quick job does not run again on a
// host whose timer fires a little later. Release does not wait for it.
func WithMinHold(d time.Duration) Option {
	return Option{apply: func(t *terms) error {
		t.minHold = d
		if d < 0 || d > maxTTL {
			return invalid("the minimum hold must be from 0 to 30 days, not %v", d)
		}
		return nil
	}}
}

// WithMaxHold lets no lease reach past d from the grant, so that a holder that
// hangs cannot renew for ever. The hold ends with [ErrLost] one safety margin
// before that. d must be at least 10 ms, and counts from the request whose
// answer was the grant: a first one whose answer was lost does not count.
func WithMaxHold(d time.Duration) Option {
	return Option{apply: func(t *terms) error {
		t.maxHold = d
		if d < minTTL {
			return invalid("the maximum hold must be at least 10ms, not %v", d)
		}
		return nil
	}}
}

// WithFence gives the hold a number, [Lock.Fence], that is higher than that of
// every earlier fenced hold of the name. A store that refuses a lower number
// than it has seen is safe from a holder that paused past its lease. If a write
// depends on a read, the store must see the number at the read too: see docs/fences.md.
func WithFence() Option {
	return Option{isDefault: true, apply: func(t *terms) error {
		t.fence = true
		return nil
	}}
}

// WithShared makes the hold a read lock: any number may hold it together, and
// none beside an exclusive holder. They wait in the same queue as the others,
// so readers cannot starve a writer.
func WithShared() Option {
	return Option{apply: func(t *terms) error {
		t.shared, t.limit = true, 0
		return nil
	}}
}

// WithSemaphore makes the hold shared by at most n. A request with another
// limit than the present holders' waits until they have all gone.
func WithSemaphore(n int) Option {
	return Option{apply: func(t *terms) error {
		t.shared, t.limit = true, n
		if n < 1 || n > math.MaxInt32 {
			return invalid("a semaphore's limit must be from 1 to %d, not %d", math.MaxInt32, n)
		}
		return nil
	}}
}

// WithMinReplicas makes a grant or renewal count only once n replicas have it.
// With n equal to all the master's replicas, no failover loses the lock. A grant
// that too few acknowledge is released, and counts as [ErrUnavailable].
func WithMinReplicas(n int) Option {
	return Option{isDefault: true, apply: func(t *terms) error {
		t.replicas = n
		if n < 0 {
			return invalid("the number of replicas must not be negative, and is %d", n)
		}
		return nil
	}}
}

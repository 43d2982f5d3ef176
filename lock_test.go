package lualock_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestRenewalKeepsALockPastItsTTL(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	l := acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	redistest.Eventually(t, "five renewals", func() bool { return count(p, "extend") >= 5 })
	ok(t, l.Context().Err())
	heldBy(t, s, l)
}

func TestExtendNeverShortens(t *testing.T) {
	s := server(t)
	l := acquire(t, open(t, s.URL()), "job", lualock.WithoutRenewal())
	ok(t, l.Extend(ctx, time.Hour))
	ok(t, l.Extend(ctx, time.Second))
	if left, trusted := pttl(s, "job"), time.Until(l.ValidUntil()); left < 59*time.Minute || trusted < 53*time.Minute || trusted > left {
		t.Fatalf("the key has %v left, and is trusted for %v", left, trusted)
	}
}

func TestALockIsGoodAfterAWaitLongerThanItsTTL(t *testing.T) {
	s := server(t)
	s.Do("SET", "job", "rival", "PX", 2500)
	l := acquire(t, open(t, s.URL()), "job", lualock.WithTTL(time.Second), lualock.WithMaxWait(10*time.Second))
	ok(t, l.Context().Err())
	ok(t, l.Release())
}

func TestAFailedWaitSaysWhatItMet(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	holder := acquire(t, open(t, s.URL()), "job", lualock.WithLabel("web 1"))

	_, err := c.TryAcquire(ctx, "job")
	is(t, err, lualock.ErrHeld)
	for _, wait := range []time.Duration{0, time.Second} {
		_, err = c.Acquire(ctx, "job", lualock.WithMaxWait(wait))
		is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		var held *lualock.HeldError
		if !errors.As(err, &held) || held.Name != "job" || held.Holder.Token != holder.Token() || held.Holder.Remaining <= 0 {
			t.Fatalf("the holder in %q is %+v", err, held)
		}
	}

	p.Refuse()
	_, err = c.Acquire(within(t, 200*time.Millisecond), "job")
	is(t, err, lualock.ErrUnavailable, context.DeadlineExceeded)
}

func TestAContextThatHasEndedSendsNothing(t *testing.T) {
	c, p := proxied(t, server(t))
	gone, cancel := context.WithCancel(ctx)
	cancel()
	for range 200 {
		_, err := c.Acquire(gone, "job")
		is(t, err, context.Canceled)
	}
	ok(t, c.Close())
	equal(t, "connections", p.Accepted(), 0)
}

type contextKey struct{}

func TestTheLocksContextKeepsOnlyValues(t *testing.T) {
	request := context.WithValue(within(t, time.Hour), contextKey{}, "trace")
	l, err := open(t, server(t).URL()).Acquire(request, "job")
	ok(t, err)
	_, hasDeadline := l.Context().Deadline()
	equal(t, "a deadline", hasDeadline, false)
	equal(t, "the value", l.Context().Value(contextKey{}), any("trace"))
	ok(t, l.Release())
	is(t, context.Cause(l.Context()), lualock.ErrReleased)
	equal(t, "still valid", l.ValidUntil().After(time.Now()), false)
}

func TestDoReleasesHoweverItsFunctionEnds(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	failure := errors.New("the work failed")

	equal(t, "the error", c.Do(ctx, "job", func(context.Context, *lualock.Lock) error { return failure }), failure)
	noKeys(t, s)

	func() {
		defer func() { equal(t, "the panic", recover(), any(failure)) }()
		_ = c.Do(ctx, "job", func(context.Context, *lualock.Lock) error { panic(failure) })
	}()
	noKeys(t, s)

	request, cancel := context.WithCancelCause(ctx)
	ok(t, c.Do(request, "job", func(ctx context.Context, l *lualock.Lock) error {
		cancel(failure)
		equal(t, "the cause", causeOf(t, ctx), failure)
		heldBy(t, s, l)
		return nil
	}))
	noKeys(t, s)
}

func TestDoReportsALossBesideItsFunctionsError(t *testing.T) {
	s := server(t)
	failure := errors.New("the work failed")
	err := open(t, s.URL()).Do(ctx, "job", func(ctx context.Context, _ *lualock.Lock) error {
		s.Do("DEL", "job")
		is(t, causeOf(t, ctx), lualock.ErrLost)
		return failure
	}, lualock.WithTTL(time.Second))
	is(t, err, failure, lualock.ErrLost)
}

func TestRunDoesNotStartWorkOnALockThatIsOver(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	work := func(context.Context, *lualock.Lock) error {
		t.Error("the work ran")
		return nil
	}
	released, lost := acquire(t, c, "released"), acquire(t, c, "lost")
	ok(t, released.Release())
	is(t, released.Run(ctx, work), lualock.ErrReleased)
	s.Do("DEL", "lost")
	is(t, lost.Extend(ctx, time.Second), lualock.ErrLost)
	is(t, lost.Run(ctx, work), lualock.ErrLost)
}

func TestKeysThatAreNotOursAreHeldAndLeftAlone(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	s.Do("HSET", "hash", "token", 1)
	s.Do("ZADD", "zset", 9e15, "token")
	s.Do("RPUSH", "list", "token")
	s.Do("SET", "string", "1700000000000")
	for name, token := range map[string]lualock.Token{"hash": "", "zset": "", "list": "", "string": "1700000000000"} {
		before := s.Do("DUMP", name)
		_, err := c.TryAcquire(ctx, name)
		is(t, err, lualock.ErrHeld)
		mentions(t, err, "never expires")
		is(t, c.Revoke(ctx, name, "token"), lualock.ErrLost)
		state, err := c.Inspect(ctx, name)
		ok(t, err)
		if len(state.Holders) != 1 || state.Holders[0].Token != token || state.Holders[0].Remaining >= 0 {
			t.Fatalf("%s is %+v", name, state)
		}
		equal(t, name, s.Do("DUMP", name), before)
		equal(t, "its TTL", s.Do("PTTL", name), any(int64(-1)))
	}
	ok(t, c.Revoke(ctx, "string", "1700000000000"))
	state, err := c.Inspect(ctx, "string")
	ok(t, err)
	equal(t, "holders", len(state.Holders), 0)
}

func TestATokenCarriesItsLabelAndTime(t *testing.T) {
	c := open(t, server(t).URL(), lualock.WithDefaults(lualock.WithLabel("default")))
	equal(t, "the label", acquire(t, c, "a").Token().Label(), "default")
	equal(t, "a bare token's length", len(acquire(t, c, "b", lualock.WithLabel("")).Token()), 36)

	before := time.Now().Truncate(time.Millisecond)
	token := acquire(t, c, "c", lualock.WithLabel("主机 1")).Token()
	equal(t, "the label", token.Label(), "主机 1")
	if at, ours := token.Time(); !ours || at.Before(before) || at.After(time.Now().Add(time.Millisecond)) {
		t.Fatalf("the time is %v, %v", at, ours)
	}
	for _, foreign := range []lualock.Token{"", "a b", "f47ac10b-58cc-4372-a567-0e02b2c3d479 v4"} {
		_, ours := foreign.Time()
		equal(t, "a foreign token's time and label", ours || foreign.Label() != "", false)
	}
}

func TestAnotherLocksEndIsNotMistakenForThisOnes(t *testing.T) {
	c := open(t, server(t).URL())
	a, b := acquire(t, c, "a"), acquire(t, c, "b")
	ok(t, a.Release())
	is(t, b.Extend(a.Context(), time.Minute), context.Canceled)
}

func TestMaxWaitBoundsACallThatGetsNoAnswer(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	ok(t, c.Ping(ctx))
	s.Do("SET", "job", "rival", "PX", 600_000)
	_, proceed := holdBack(t, p, "acquire")
	defer proceed()
	_, err := c.Acquire(ctx, "job", lualock.WithMaxWait(time.Second))
	is(t, err, lualock.ErrHeld, context.DeadlineExceeded) // which the first attempt saw
	_, err = c.TryAcquire(ctx, "job", lualock.WithMaxWait(time.Millisecond))
	is(t, err, lualock.ErrUnavailable, context.DeadlineExceeded)
}

// The client trusts a lease for its exact length, so the server must not get a shorter one.
func TestAFractionOfAMillisecondIsRoundedUpForTheServer(t *testing.T) {
	c, p := proxied(t, server(t))
	ttl := time.Minute + time.Nanosecond
	l := acquire(t, c, "set", lualock.WithTTL(ttl))
	ok(t, l.Extend(ctx, ttl))
	resumed, err := c.Resume(ctx, "set", l.Token(), lualock.WithTTL(ttl))
	ok(t, err)
	tried, err := c.TryAcquire(ctx, "script", lualock.WithTTL(ttl))
	ok(t, err)
	var rounded []string
	for _, cmd := range p.Commands() {
		if slices.Contains(cmd, "60001") {
			rounded = append(rounded, verb(cmd))
		}
	}
	equal(t, "the commands that ask for 60001 ms", strings.Join(rounded, " "), "SET extend resume acquire")
	ok(t, errors.Join(tried.Release(), resumed.Release()))
}

package behaviour_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestRenewalKeepsALockPastItsTTL(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	l := Acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	redistest.Eventually(t, "five renewals", func() bool { return Count(p, "extend") >= 5 })
	OK(t, l.Context().Err())
	HeldBy(t, s, l)
}

func TestExtendNeverShortens(t *testing.T) {
	s := Server(t)
	l := Acquire(t, Open(t, s.URL()), "job", lualock.WithoutRenewal())
	OK(t, l.Extend(ctx, time.Hour))
	OK(t, l.Extend(ctx, time.Second))
	if left, trusted := PTTL(s, "job"), time.Until(l.ValidUntil()); left < 59*time.Minute || trusted < 53*time.Minute || trusted > left {
		t.Fatalf("the key has %v left, and is trusted for %v", left, trusted)
	}
}

func TestALockIsGoodAfterAWaitLongerThanItsTTL(t *testing.T) {
	s := Server(t)
	s.Do("SET", "job", "rival", "PX", 2500)
	l := Acquire(t, Open(t, s.URL()), "job", lualock.WithTTL(time.Second), lualock.WithMaxWait(10*time.Second))
	OK(t, l.Context().Err())
	OK(t, l.Release())
}

func TestAFailedWaitSaysWhatItMet(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	holder := Acquire(t, Open(t, s.URL()), "job", lualock.WithLabel("web 1"))

	_, err := c.TryAcquire(ctx, "job")
	Is(t, err, lualock.ErrHeld)
	for _, wait := range []time.Duration{0, time.Second} {
		_, err = c.Acquire(ctx, "job", lualock.WithMaxWait(wait))
		Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
		var held *lualock.HeldError
		if !errors.As(err, &held) || held.Name != "job" || held.Holder.Token != holder.Token() || held.Holder.Remaining <= 0 {
			t.Fatalf("the holder in %q is %+v", err, held)
		}
	}

	p.Refuse()
	_, err = c.Acquire(Within(t, 200*time.Millisecond), "job")
	Is(t, err, lualock.ErrUnavailable, context.DeadlineExceeded)
}

func TestAContextThatHasEndedSendsNothing(t *testing.T) {
	c, p := Proxied(t, Server(t))
	gone, cancel := context.WithCancel(ctx)
	cancel()
	for range 200 {
		_, err := c.Acquire(gone, "job")
		Is(t, err, context.Canceled)
	}
	OK(t, c.Close())
	Equal(t, "connections", p.Accepted(), 0)
}

type contextKey struct{}

func TestTheLocksContextKeepsOnlyValues(t *testing.T) {
	request := context.WithValue(Within(t, time.Hour), contextKey{}, "trace")
	l, err := Open(t, Server(t).URL()).Acquire(request, "job")
	OK(t, err)
	_, hasDeadline := l.Context().Deadline()
	Equal(t, "a deadline", hasDeadline, false)
	Equal(t, "the value", l.Context().Value(contextKey{}), any("trace"))
	OK(t, l.Release())
	Is(t, context.Cause(l.Context()), lualock.ErrReleased)
	Equal(t, "still valid", l.ValidUntil().After(time.Now()), false)
}

func TestDoReleasesHoweverItsFunctionEnds(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	failure := errors.New("the work failed")

	Equal(t, "the error", c.Do(ctx, "job", func(context.Context, *lualock.Lock) error { return failure }), failure)
	NoKeys(t, s)

	func() {
		defer func() { Equal(t, "the panic", recover(), any(failure)) }()
		_ = c.Do(ctx, "job", func(context.Context, *lualock.Lock) error { panic(failure) })
	}()
	NoKeys(t, s)

	request, cancel := context.WithCancelCause(ctx)
	OK(t, c.Do(request, "job", func(ctx context.Context, l *lualock.Lock) error {
		cancel(failure)
		Equal(t, "the cause", CauseOf(t, ctx), failure)
		HeldBy(t, s, l)
		return nil
	}))
	NoKeys(t, s)
}

func TestDoReportsALossBesideItsFunctionsError(t *testing.T) {
	s := Server(t)
	failure := errors.New("the work failed")
	err := Open(t, s.URL()).Do(ctx, "job", func(ctx context.Context, _ *lualock.Lock) error {
		s.Do("DEL", "job")
		Is(t, CauseOf(t, ctx), lualock.ErrLost)
		return failure
	}, lualock.WithTTL(time.Second))
	Is(t, err, failure, lualock.ErrLost)
}

func TestRunDoesNotStartWorkOnALockThatIsOver(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	work := func(context.Context, *lualock.Lock) error {
		t.Error("the work ran")
		return nil
	}
	released, lost := Acquire(t, c, "released"), Acquire(t, c, "lost")
	OK(t, released.Release())
	Is(t, released.Run(ctx, work), lualock.ErrReleased)
	s.Do("DEL", "lost")
	Is(t, lost.Extend(ctx, time.Second), lualock.ErrLost)
	Is(t, lost.Run(ctx, work), lualock.ErrLost)
}

func TestKeysThatAreNotOursAreHeldAndLeftAlone(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	s.Do("HSET", "hash", "token", 1)
	s.Do("ZADD", "zset", 9e15, "token")
	s.Do("RPUSH", "list", "token")
	s.Do("SET", "string", "1700000000000")
	for name, token := range map[string]lualock.Token{"hash": "", "zset": "", "list": "", "string": "1700000000000"} {
		before := s.Do("DUMP", name)
		_, err := c.TryAcquire(ctx, name)
		Is(t, err, lualock.ErrHeld)
		Mentions(t, err, "never expires")
		Is(t, c.Revoke(ctx, name, "token"), lualock.ErrLost)
		state, err := c.Inspect(ctx, name)
		OK(t, err)
		if len(state.Holders) != 1 || state.Holders[0].Token != token || state.Holders[0].Remaining >= 0 {
			t.Fatalf("%s is %+v", name, state)
		}
		Equal(t, name, s.Do("DUMP", name), before)
		Equal(t, "its TTL", s.Do("PTTL", name), any(int64(-1)))
	}
	OK(t, c.Revoke(ctx, "string", "1700000000000"))
	state, err := c.Inspect(ctx, "string")
	OK(t, err)
	Equal(t, "holders", len(state.Holders), 0)
}

func TestATokenCarriesItsLabelAndTime(t *testing.T) {
	c := Open(t, Server(t).URL(), lualock.WithDefaults(lualock.WithLabel("default")))
	Equal(t, "the label", Acquire(t, c, "a").Token().Label(), "default")
	Equal(t, "a bare token's length", len(Acquire(t, c, "b", lualock.WithLabel("")).Token()), 36)

	before := time.Now().Truncate(time.Millisecond)
	token := Acquire(t, c, "c", lualock.WithLabel("主机 1")).Token()
	Equal(t, "the label", token.Label(), "主机 1")
	if at, ours := token.Time(); !ours || at.Before(before) || at.After(time.Now().Add(time.Millisecond)) {
		t.Fatalf("the time is %v, %v", at, ours)
	}
	for _, foreign := range []lualock.Token{"", "a b", "f47ac10b-58cc-4372-a567-0e02b2c3d479 v4"} {
		_, ours := foreign.Time()
		Equal(t, "a foreign token's time and label", ours || foreign.Label() != "", false)
	}
}

func TestAnotherLocksEndIsNotMistakenForThisOnes(t *testing.T) {
	c := Open(t, Server(t).URL())
	a, b := Acquire(t, c, "a"), Acquire(t, c, "b")
	OK(t, a.Release())
	Is(t, b.Extend(a.Context(), time.Minute), context.Canceled)
}

func TestMaxWaitBoundsACallThatGetsNoAnswer(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	OK(t, c.Ping(ctx))
	s.Do("SET", "job", "rival", "PX", 600_000)
	_, proceed := HoldBack(t, p, "acquire")
	defer proceed()
	_, err := c.Acquire(ctx, "job", lualock.WithMaxWait(time.Second))
	Is(t, err, lualock.ErrHeld, context.DeadlineExceeded) // which the first attempt saw
	_, err = c.TryAcquire(ctx, "job", lualock.WithMaxWait(time.Millisecond))
	Is(t, err, lualock.ErrUnavailable, context.DeadlineExceeded)
}

// The client trusts a lease for its exact length, so the server must not get a shorter one.
func TestAFractionOfAMillisecondIsRoundedUpForTheServer(t *testing.T) {
	c, p := Proxied(t, Server(t))
	ttl := time.Minute + time.Nanosecond
	l := Acquire(t, c, "set", lualock.WithTTL(ttl))
	OK(t, l.Extend(ctx, ttl))
	resumed, err := c.Resume(ctx, "set", l.Token(), lualock.WithTTL(ttl))
	OK(t, err)
	tried, err := c.TryAcquire(ctx, "script", lualock.WithTTL(ttl))
	OK(t, err)
	var rounded []string
	for _, cmd := range p.Commands() {
		if slices.Contains(cmd, "60001") {
			rounded = append(rounded, Verb(cmd))
		}
	}
	Equal(t, "the commands that ask for 60001 ms", strings.Join(rounded, " "), "SET extend resume acquire")
	OK(t, errors.Join(tried.Release(), resumed.Release()))
}

package behaviour_test

// What becomes of a detached hold when its Resume meets a shutdown, an outage or a full server.

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func detachedForAnHour(t *testing.T, s *redistest.Server, opts ...lualock.Option) lualock.Token {
	t.Helper()
	token, err := Acquire(t, Open(t, s.URL()), "job", opts...).Detach(ctx, time.Hour)
	OK(t, err)
	return token
}

func resumeLater(ctx context.Context, c *lualock.Client, token lualock.Token, opts ...lualock.Option) <-chan Acquired {
	resumed := make(chan Acquired, 1)
	go func() {
		l, err := c.Resume(ctx, "job", token, opts...)
		resumed <- Acquired{Lock: l, Err: err}
	}()
	return resumed
}

// closeLater returns once c has begun to close.
func closeLater(t *testing.T, c *lualock.Client) {
	go func() { _ = c.Close() }()
	ended, cancel := context.WithCancel(ctx)
	cancel()
	redistest.Eventually(t, "the client is closing", func() bool { return errors.Is(c.Ping(ended), lualock.ErrClosed) })
}

// failAfterTheMove lets the first resume run, loses its reply, and then refuses all connections.
func failAfterTheMove(p *redistest.Proxy) (moved <-chan struct{}) {
	done := make(chan struct{})
	var once atomic.Bool
	p.OnReply(func([]byte) bool {
		if Count(p, "resume") == 0 || once.Swap(true) {
			return true
		}
		p.Refuse()
		close(done)
		return false
	})
	return done
}

func TestAShutdownDuringAResumeLeavesTheHoldToTheOldToken(t *testing.T) {
	for kind, opt := range map[string]lualock.Option{"exclusive": lualock.WithLabel(""), "shared": lualock.WithSemaphore(2)} {
		for _, want := range []error{lualock.ErrClosed, context.Canceled} {
			t.Run(kind+", "+want.Error(), func(t *testing.T) {
				s := Server(t)
				rival := Open(t, s.URL())
				token := detachedForAnHour(t, s, opt)
				if kind == "shared" { // the key then outlasts the share
					Acquire(t, rival, "job", opt, lualock.WithTTL(24*time.Hour))
				}
				worker, p := Proxied(t, s, lualock.WithCommandTimeout(10*Patience))
				arrived, proceed := HoldBack(t, p, "resume")
				request, cancel := context.WithCancel(ctx)
				defer cancel()
				resumed := resumeLater(request, worker, token)
				Receive(t, arrived)
				if errors.Is(want, lualock.ErrClosed) {
					closeLater(t, worker)
				} else {
					cancel()
				}
				p.SetDelay(50 * time.Millisecond) // so that a call which did not wait would be seen
				proceed()
				Is(t, Receive(t, resumed).Err, want)
				Equal(t, "requests, there and back", Count(p, "resume"), 2)
				holder := Inspect(t, rival, "job").Holders[0]
				Equal(t, "the holder", holder.Token, token)
				Equal(t, "it has its hour", holder.Remaining > 55*time.Minute && holder.Remaining < 61*time.Minute, true)
			})
		}
	}
}

func TestCloseSaysSoIfItCouldNotGiveTheHoldBack(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	moved := failAfterTheMove(p)
	resumed := resumeLater(ctx, worker, token, lualock.WithMaxWait(Patience))
	Receive(t, moved)
	OK(t, worker.Close())
	Is(t, Receive(t, resumed).Err, lualock.ErrClosed, lualock.ErrUnavailable)
	_, err := worker.Resume(ctx, "job", token)
	Is(t, err, lualock.ErrClosed, lualock.ErrUnavailable)
	_, err = worker.Resume(ctx, "job", "another token")
	Is(t, err, lualock.ErrClosed)
}

// The hold is back, but the attempt that got no answer could still take it away.
func TestCloseSaysSoIfAnAttemptMayStillRun(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	arrived, proceed := HoldBack(t, p, "resume")
	resumed := resumeLater(ctx, worker, token)
	Receive(t, arrived)
	closeLater(t, worker)
	p.Cut()
	Is(t, Receive(t, resumed).Err, lualock.ErrClosed, lualock.ErrUnavailable)
	Equal(t, "the holder", s.Do("GET", "job"), any(string(token)))
	proceed()
}

func TestAResumeRidesOutAnOutageAndFindsItsOwnMove(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(500*time.Millisecond))
	moved := failAfterTheMove(p)
	resumed := resumeLater(ctx, worker, token, lualock.WithMaxWait(Patience), lualock.WithTTL(time.Hour))
	Receive(t, moved)
	first := s.Do("GET", "job")
	redistest.Eventually(t, "the first request has timed out", func() bool { return worker.Stats().Waiting == 1 })
	p.Heal()
	l := Granted(t, resumed)
	Equal(t, "the token", any(string(l.Token())), first)
	HeldBy(t, s, l)
	Equal(t, "waiting", worker.Stats().Waiting, 0)
	OK(t, l.Release())
}

func TestAResumeWhoseWaitRunsOutGivesTheHoldBackAfterTheOutage(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(300*time.Millisecond))
	moved := failAfterTheMove(p)
	resumed := resumeLater(ctx, worker, token, lualock.WithMaxWait(2*time.Second), lualock.WithTTL(time.Hour))
	Receive(t, moved)
	Is(t, Receive(t, resumed).Err, context.DeadlineExceeded, lualock.ErrUnavailable)
	// These outlast the first attempt to give the hold back.
	for range 3 {
		_, err := worker.Resume(ctx, "job", token)
		Is(t, err, lualock.ErrUnavailable)
		Mentions(t, err, "an earlier Resume")
	}
	p.Heal()
	redistest.Eventually(t, "the hold is back", func() bool { return s.Do("GET", "job") == string(token) })
}

// The first reply says that the detached hold had an hour left, but it is lost. The second attempt reports only the
// new lease, so the client does not know how long to give the hold back for.
func TestAHoldWhoseTimeIsUnknownGoesBackForTheTTL(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	var attempts atomic.Int32
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) != "resume" {
			return redistest.Forward
		}
		if attempts.Add(1) == 1 {
			return redistest.CutAfter
		}
		cancel()
		p.SetDelay(100 * time.Millisecond) // so the call sees the cancellation before the answer
		return redistest.Forward
	})
	_, err := worker.Resume(request, "job", token, lualock.WithTTL(10*time.Minute), lualock.WithMinHold(24*time.Hour))
	Is(t, err, context.Canceled)
	OK(t, worker.Close())
	left := PTTL(s, "job")
	Equal(t, "the holder", s.Do("GET", "job"), any(string(token)))
	Equal(t, "it has the TTL", left > 9*time.Minute && left <= 10*time.Minute, true)
}

func TestACallerThatTriesAgainDoesNotLoseToItsOwnDelayedAttempt(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(10*Patience))
	arrived, proceed := HoldBack(t, p, "resume")
	request, cancel := context.WithCancel(ctx)
	first := resumeLater(request, worker, token, lualock.WithTTL(time.Hour))
	Receive(t, arrived)
	p.Refuse()
	cancel()
	redistest.Eventually(t, "the call has stopped asking", func() bool { return worker.Stats().Unreachable })
	p.Heal()
	Is(t, Receive(t, first).Err, context.Canceled) // it has given back what it may have had
	proceed()
	redistest.Eventually(t, "the first attempt has run", func() bool { return s.Do("GET", "job") != string(token) })
	OK(t, Granted(t, resumeLater(ctx, worker, token)).Release())
	NoKeys(t, s)
}

func TestACallerThatTriesAgainDoesNotLoseToItsOwnFirstCall(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	worker, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	arrived, proceed := HoldBack(t, p, "resume")
	first := resumeLater(Within(t, time.Second), worker, token)
	Receive(t, arrived)
	Is(t, Receive(t, first).Err, context.DeadlineExceeded, lualock.ErrUnavailable)
	// Sent now, it would reach the server between the first call's move and the request that undoes it.
	second := resumeLater(ctx, worker, token)
	_, err := worker.Resume(Within(t, 100*time.Millisecond), "job", token)
	Mentions(t, err, "an earlier Resume")
	proceed()
	OK(t, Granted(t, second).Release())
	NoKeys(t, s)
}

func TestOfManyResumesThroughLostRepliesExactlyOneWins(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	var calls []<-chan Acquired
	for range 4 {
		worker, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
		Once(p, "resume", redistest.CutAfter)
		defer p.OnCommand(nil)
		calls = append(calls, resumeLater(ctx, worker, token), resumeLater(ctx, worker, token))
	}
	var winners []*lualock.Lock
	for _, call := range calls {
		if r := Receive(t, call); r.Err == nil {
			winners = append(winners, r.Lock)
		} else {
			Is(t, r.Err, lualock.ErrLost)
		}
	}
	Equal(t, "winners", len(winners), 1)
	OK(t, winners[0].Release())
	NoKeys(t, s)
}

func TestAResumeWorksOnAFullServer(t *testing.T) {
	s := Server(t)
	token := detachedForAnHour(t, s)
	s.Do("CONFIG", "SET", "maxmemory", 1)
	l, err := Open(t, s.URL()).Resume(ctx, "job", token, lualock.WithFence(), lualock.WithMinHold(time.Hour))
	OK(t, err)
	HeldBy(t, s, l)
	OK(t, l.Release())
}

func TestBoundsEndWithDetachAndCountAnewFromResume(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	token, err := Acquire(t, c, "job", lualock.WithMinHold(time.Hour), lualock.WithMaxHold(2*time.Hour)).Detach(ctx, time.Minute)
	OK(t, err)
	Equal(t, "Detach has not shortened the lease", PTTL(s, "job") > 59*time.Minute, true)

	l, err := c.Resume(ctx, "job", token, lualock.WithMinHold(3*time.Hour), lualock.WithMaxHold(4*time.Hour))
	OK(t, err)
	Is(t, l.Extend(ctx, 5*time.Hour), lualock.ErrInvalid)
	OK(t, l.Extend(ctx, 210*time.Minute))
	OK(t, l.Release())
	left := PTTL(s, "job")
	Equal(t, "the new minimum is left", left > 179*time.Minute && left <= 3*time.Hour, true)
}

func TestAShareIsNotResumedWithAMinimumHold(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	token := detachedForAnHour(t, s, lualock.WithShared())
	_, err := c.Resume(ctx, "job", token, lualock.WithMinHold(time.Minute))
	Is(t, err, lualock.ErrInvalid)
	Mentions(t, err, "minimum hold")
	Equal(t, "the holder", Inspect(t, c, "job").Holders[0].Token, token)
}

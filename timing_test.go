//go:build go1.25

package lualock_test

// When things happen, to the millisecond, in virtual time.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

// yesServer grants everything after a delay, until it goes silent.
type yesServer struct {
	start    time.Time
	latency  time.Duration
	dialTime time.Duration
	silentAt time.Duration
	// instead has the replies to give in place of yes, by verb and in order.
	// An error other than a redis.Error is a hang-up.
	instead map[string][]any

	mu         sync.Mutex
	sent       []string
	conn       *yesConn // the latest
	subscriber *yesConn
	message    any // of the latest place
}

func (s *yesServer) client(t *testing.T) *lualock.Client {
	s.start = time.Now()
	c, err := lualock.New(&redis.Pool{DialContext: func(ctx context.Context) (redis.Conn, error) {
		select {
		case <-time.After(s.dialTime):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.conn = &yesConn{server: s, replies: make(chan timedReply, 4096), closed: make(chan struct{})}
		return s.conn, nil
	}}, Quiet)
	OK(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// hangUp ends the idle connection, and waits until the client has noticed.
func (s *yesServer) hangUp() {
	s.mu.Lock()
	s.conn.replies <- timedReply{io.EOF, time.Now()}
	s.mu.Unlock()
	synctest.Wait()
}

// waiter has a client queue at 0s, and be refused the first so many times that it asks.
func (s *yesServer) waiter(t *testing.T, refusals int, opts ...lualock.Option) <-chan Acquired {
	const holder = "019b0000-0000-7000-8000-000000000000"
	s.silentAt = time.Hour
	refusal := []any{int64(0), []byte(holder), int64(60_000), int64(1)}
	s.instead = map[string][]any{"SET": {nil}, "acquire": slices.Repeat([]any{refusal}, refusals)}
	pending := AcquireLater(ctx, s.client(t), "job", opts...)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = nil
	return pending
}

// handOff tells the waiter that the lock is its own.
func (s *yesServer) handOff() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriber.replies <- timedReply{[]any{[]byte("message"), nil, s.message}, time.Now()}
}

// verbs lists what was sent, without the times.
func (s *yesServer) verbs() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return regexp.MustCompile(`@\S+`).ReplaceAllString(strings.Join(s.sent, " "), "")
}

type yesConn struct {
	redis.Conn
	server  *yesServer
	replies chan timedReply // in order, which timers that fall due together would not keep
	closed  chan struct{}
	closing sync.Once
}

type timedReply struct {
	value any
	due   time.Time
}

func (c *yesConn) Send(name string, args ...any) error {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.start) >= s.silentAt {
		return nil
	}
	verb := Verb([]string{name, fmt.Sprint(args[0])})
	if verb == "SUBSCRIBE" {
		s.subscriber = c
		c.replies <- timedReply{[]any{[]byte("subscribe"), nil, int64(1)}, time.Now()}
		return nil
	}
	if verb == "acquire" {
		s.message = fmt.Append(nil, args[len(args)-2])
	}
	s.sent = append(s.sent, fmt.Sprint(verb, "@", time.Since(s.start)))
	reply := map[string]any{"SET": "OK", "acquire": []any{int64(1)}, "extend": int64(1), "release": int64(1)}[verb]
	if others := s.instead[verb]; len(others) > 0 {
		reply, s.instead[verb] = others[0], others[1:]
	}
	c.replies <- timedReply{reply, time.Now().Add(s.latency)}
	return nil
}

func (c *yesConn) Flush() error { return nil }

func (c *yesConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *yesConn) Receive() (any, error) {
	select {
	case reply := <-c.replies:
		select {
		case <-time.After(time.Until(reply.due)):
			if err, failed := reply.value.(error); failed {
				return nil, err
			}
			return reply.value, nil
		case <-c.closed:
		}
	case <-c.closed:
	}
	return nil, io.EOF
}

func TestAHoldEndsAMarginBeforeItsLastConfirmedLease(t *testing.T) {
	for name, tc := range map[string]struct {
		opts  []lualock.Option
		sent  string
		endAt time.Duration
	}{
		"default":    {nil, "[SET@0s extend@10s extend@20s]", 47 * time.Second},
		"own margin": {[]lualock.Option{lualock.WithSafetyMargin(8 * time.Second)}, "[SET@0s extend@10s extend@20s]", 42 * time.Second},
		"fixed":      {[]lualock.Option{lualock.WithoutRenewal()}, "[SET@0s]", 27 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// The latency shows that a lease counts from the request, not the reply.
				s := &yesServer{latency: 500 * time.Millisecond, silentAt: 25 * time.Second}
				l := Acquire(t, s.client(t), "job", tc.opts...)
				<-l.Context().Done()
				Equal(t, "the end", time.Since(s.start), tc.endAt)
				Is(t, context.Cause(l.Context()), lualock.ErrLost)
				Equal(t, "what was sent", fmt.Sprint(s.sent), tc.sent)
			})
		})
	}
}

func TestARenewalConfirmedAfterTheDeadlineRevivesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &yesServer{latency: 600 * time.Millisecond, silentAt: time.Hour}
		l := Acquire(t, s.client(t), "job", lualock.WithTTL(time.Second))
		time.Sleep(time.Minute)
		Equal(t, "the end", l.ValidUntil().Sub(s.start), 900*time.Millisecond)
		Is(t, l.Release(), lualock.ErrLost)
		Equal(t, "what was sent", fmt.Sprint(s.sent), "[SET@0s extend@600ms release@1m0.6s]")
	})
}

func TestReleaseTriesForOneCommandTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &yesServer{silentAt: time.Second}
		l := Acquire(t, s.client(t), "job")
		time.Sleep(time.Second)
		Is(t, l.Release(), lualock.ErrUnavailable)
		Equal(t, "the time", time.Since(s.start).Truncate(100*time.Millisecond), 4*time.Second)
	})
}

func TestABurstOfAcquiresDoesNotDelayARenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// At this latency the connection takes two seconds over the burst.
		s := &yesServer{latency: 500 * time.Millisecond, silentAt: time.Hour}
		c := s.client(t)
		l := Acquire(t, c, "job", lualock.WithTTL(1800*time.Millisecond))
		OK(t, InParallel(4000, func(i int) error {
			_, err := c.Acquire(ctx, fmt.Sprint(i))
			return err
		}))
		OK(t, l.Context().Err())
		s.mu.Lock()
		defer s.mu.Unlock()
		Equal(t, "renewed on time", slices.Contains(s.sent, "extend@600ms"), true)
	})
}

func TestALostReplyExcusesAReleaseOnlyIfItLeftBeforeTheDeadline(t *testing.T) {
	// The hold is trusted for 27 s after its request, and the release leaves one dial after it is called.
	for calledAt, want := range map[time.Duration]error{26400 * time.Millisecond: nil, 26600 * time.Millisecond: lualock.ErrLost} {
		synctest.Test(t, func(t *testing.T) {
			s := &yesServer{dialTime: 500 * time.Millisecond, silentAt: time.Hour, instead: map[string][]any{"release": {io.EOF, int64(0)}}}
			l := Acquire(t, s.client(t), "job", lualock.WithoutRenewal())
			s.hangUp()
			time.Sleep(calledAt)
			OK(t, l.Context().Err())
			if err := l.Release(); !errors.Is(err, want) {
				t.Fatalf("Release at %v returned %v, want %v", calledAt, err, want)
			}
			Equal(t, "what was sent", s.verbs(), "SET release release")
		})
	}
}

func TestAnAcquireThatTimesOutOnTheWireIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// After so slow a dial, the call runs out of time before the connection counts as silent.
		s := &yesServer{dialTime: 2500 * time.Millisecond, latency: time.Minute, silentAt: time.Hour}
		_, err := s.client(t).TryAcquire(ctx, "job")
		Is(t, err, lualock.ErrUnavailable)
		synctest.Wait()
		Equal(t, "what was sent", s.verbs(), "acquire release")
	})
}

func TestAGrantThatIsCutOffFromItsWAITIsReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &yesServer{silentAt: time.Hour, instead: map[string][]any{
			"acquire": {[]any{int64(1)}, redis.Error("WRONGPASS the password has changed")},
			"WAIT":    {io.EOF, int64(1)},
		}}
		_, err := s.client(t).TryAcquire(ctx, "job", lualock.WithMinReplicas(1))
		Mentions(t, err, "WRONGPASS")
		synctest.Wait()
		// The release has another connection than the second WAIT, so either may be written first.
		Equal(t, "what was sent", strings.Replace(s.verbs(), "release WAIT", "WAIT release", 1), "acquire WAIT acquire WAIT release")
	})
}

func TestARequestThatWasGivenUpIsNotSentLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &yesServer{dialTime: time.Second, silentAt: time.Hour}
		c := s.client(t)
		Is(t, c.Revoke(Within(t, time.Millisecond), "job", "token"), context.DeadlineExceeded, lualock.ErrUnavailable)
		_, err := c.TryAcquire(Within(t, time.Millisecond), "job")
		Is(t, err, context.DeadlineExceeded, lualock.ErrUnavailable)
		time.Sleep(time.Minute)
		Equal(t, "what was sent", s.verbs(), "")
	})
}

// Close also ends the context that the call runs under. Which of the two the
// caller's goroutine sees first is up to the scheduler, so this is tried many times.
func TestACallUnderAHoldFailsWithErrClosed(t *testing.T) {
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			s := &yesServer{silentAt: time.Second}
			c := s.client(t)
			outer := Acquire(t, c, "outer")
			time.Sleep(time.Second)
			inner := AcquireLater(outer.Context(), c, "inner")
			synctest.Wait()
			Mentions(t, c.Close(), "1 lock(s) still held")
			Is(t, (<-inner).Err, lualock.ErrClosed)
		})
	}
}

func TestWhatFollowsAHandOff(t *testing.T) {
	for name, c := range map[string]struct {
		opts []lualock.Option
		work time.Duration
		sent string
	}{
		"a quick hold sends only its release": {nil, 1900 * time.Microsecond, "[release@1.9ms]"},
		"a longer one renews after 2 ms":      {nil, time.Second, "[extend@2ms release@1s]"},
		"a share is confirmed first":          {[]lualock.Option{lualock.WithShared()}, time.Second, "[acquire@0s release@1s]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := new(yesServer)
				pending := s.waiter(t, 2, c.opts...) // it asks again once it has subscribed
				s.handOff()
				l := Granted(t, pending)
				time.Sleep(c.work)
				OK(t, l.Release())
				Equal(t, "what was sent", fmt.Sprint(s.sent), c.sent)
			})
		})
	}
}

func TestAWaiterLooksBeforeAHandOffToItCouldExpire(t *testing.T) {
	for ttl, want := range map[time.Duration]string{
		30 * time.Second:       "[acquire@1s acquire@2s]",
		300 * time.Millisecond: "[acquire@100ms acquire@200ms]",
		30 * time.Millisecond:  "[acquire@20ms acquire@40ms]",
	} {
		synctest.Test(t, func(t *testing.T) {
			s := new(yesServer)
			Granted(t, s.waiter(t, 3, lualock.WithTTL(ttl)))
			Equal(t, "what was sent", fmt.Sprint(s.sent), want)
		})
	}
}

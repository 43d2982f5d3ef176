package behaviour_test

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestCancelledCallsDisturbNoOthersOnTheOneConnection(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	OK(t, InParallel(64, func(i int) error {
		for round := range 20 {
			name := fmt.Sprint(i, ":", round)
			if i%2 == 0 {
				if l, err := c.TryAcquire(Within(t, time.Duration(round)*50*time.Microsecond), name); err == nil {
					_ = l.Release()
				}
				continue
			}
			// Inspect shows that each caller gets its own reply.
			err := c.Do(ctx, name, func(ctx context.Context, l *lualock.Lock) error {
				state, err := c.Inspect(ctx, name)
				if err == nil && (len(state.Holders) != 1 || state.Holders[0].Token != l.Token()) {
					err = fmt.Errorf("%s is %+v", name, state)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	}))
	OK(t, c.Close())
	Equal(t, "connections", p.Accepted(), 1)
	NoKeys(t, s)
}

func TestAHoldSurvivesASilentConnection(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(1500*time.Millisecond))
	l := Acquire(t, c, "job", lualock.WithTTL(3*time.Second))
	first := l.ValidUntil()
	p.Silence()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(first) })
	OK(t, l.Release())
}

func TestASlowServerIsHeard(t *testing.T) {
	c, p := Proxied(t, Server(t), lualock.WithCommandTimeout(3*time.Second))
	p.SetDelay(600 * time.Millisecond)
	OK(t, Acquire(t, c, "job").Release())
	Equal(t, "connections", p.Accepted(), 2)
}

func TestAcquireRidesOutAnOutageWithBackoff(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	p.Refuse()
	pending := AcquireLater(ctx, c, "job")
	_, err := c.TryAcquire(ctx, "other")
	Is(t, err, lualock.ErrUnavailable)
	if dials := p.Accepted(); dials > 50 {
		t.Fatalf("%d dials in one command timeout", dials)
	}
	p.Heal()
	HeldBy(t, s, Granted(t, pending))
}

func TestTransientRepliesAreRetried(t *testing.T) {
	for reply, connections := range map[string]int{"LOADING": 1, "BUSY": 1, "MASTERDOWN": 1, "READONLY": 2} {
		t.Run(reply, func(t *testing.T) {
			c, p := Proxied(t, Server(t))
			OK(t, c.Ping(ctx))
			Once(p, "acquire", redistest.Reply("-"+reply+" not now\r\n"))
			l, err := c.TryAcquire(ctx, "job")
			OK(t, err)
			OK(t, l.Release())
			Equal(t, "connections", p.Accepted(), connections)
		})
	}
}

func TestAnExhaustedPoolStarvesNothing(t *testing.T) {
	s := Server(t)
	pool := &redis.Pool{MaxActive: 1, Wait: true, Dial: func() (redis.Conn, error) {
		return redis.Dial("tcp", s.Addr, redis.DialReadTimeout(time.Millisecond))
	}}
	defer pool.Close()
	defer pool.Get().Close()
	c, err := lualock.New(pool, Quiet)
	OK(t, err)
	defer c.Close()

	l := Acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	first := l.ValidUntil()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(first) })
	OK(t, l.Release())
	Equal(t, "the pool's connections", pool.ActiveCount(), 1)
}

func libraryGoroutines() (n int) {
	stacks := make([]byte, 1<<24)
	for _, stack := range strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
		stack = strings.ReplaceAll(stack, "lualock/internal/testing/", "")
		if strings.Contains(stack, "lualock/lualock.") || strings.Contains(stack, "lualock/internal/") {
			n++
		}
	}
	return n
}

func TestCloseFailsWaitersAndLeavesNoGoroutine(t *testing.T) {
	s := redistest.Get(t) // not parallel: it counts goroutines
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	s.Do("SET", "job", "rival", "PX", 600_000)
	var waiters []<-chan Acquired
	for range 50 {
		waiters = append(waiters, AcquireLater(ctx, c, "job"))
	}
	redistest.Eventually(t, "they wait", func() bool { return Count(p, "acquire") >= 50 })
	OK(t, c.Close())
	for _, waiter := range waiters {
		Is(t, Receive(t, waiter).Err, lualock.ErrClosed)
	}
	_, err := c.TryAcquire(ctx, "other")
	Is(t, err, lualock.ErrClosed)
	Is(t, c.Ping(ctx), lualock.ErrClosed)
	Equal(t, "the keyspace", fmt.Sprint(s.Keys()), "[job]")
	redistest.Eventually(t, "all has gone", func() bool { return libraryGoroutines() == 0 && p.Open() == 0 })
}

func TestCloseRenewsUntilHoldersHaveReleased(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL(), lualock.WithCommandTimeout(Patience))
	l := Acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	closed := make(chan error, 1)
	go func() { closed <- c.Close() }()
	Is(t, CauseOf(t, l.Context()), lualock.ErrClosed)
	before := l.ValidUntil()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(before) })
	OK(t, l.Release())
	OK(t, Receive(t, closed))
	NoKeys(t, s)
}

func TestCloseNeverDeletesALockThatIsInUse(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL(), lualock.WithCommandTimeout(time.Second))
	a, b := Acquire(t, c, "a"), Acquire(t, c, "b")
	Mentions(t, c.Close(), "2 lock(s)")
	Mentions(t, c.Close(), "2 lock(s)")
	Is(t, a.Release(), lualock.ErrLost, lualock.ErrClosed)
	HeldBy(t, s, b)
}

func TestAFullServersGreetingHidesNoLoss(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	l := Acquire(t, c, "job")
	s.Do("DEL", "job")
	Once(p, "release", redistest.Reply("-ERR max number of clients reached\r\n"))
	Is(t, l.Release(), lualock.ErrLost)
}

// lateReader imitates a connection in a busy process, where the reading goroutine first runs long after the writing one.
type lateReader struct {
	net.Conn
	from time.Time
}

func (c lateReader) Read(b []byte) (int, error) {
	time.Sleep(time.Until(c.from))
	return c.Conn.Read(b)
}

// A full server sends an error and hangs up. A long write to it fails before the client has read that error.
func TestAFullServerHidesNoLossInABurst(t *testing.T) {
	s := redistest.Start(t, redistest.Options{})
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return lateReader{conn, time.Now().Add(20 * time.Millisecond)}, nil
	}
	c := Open(t, s.URL(), lualock.WithCommandTimeout(Patience), lualock.WithDialer(dial))
	var locks []*lualock.Lock
	for _, name := range Numbered(strings.Repeat("long name ", 100), 300) {
		locks = append(locks, Acquire(t, c, name, lualock.WithTTL(time.Hour)))
	}
	s.Do("FLUSHALL")
	s.Do("CONFIG", "SET", "maxclients", 1)
	s.Do("CLIENT", "KILL", "TYPE", "normal", "SKIPME", "yes")
	// After this the client knows that its connection has ended, and sends no release on it.
	Is(t, c.Ping(ctx), lualock.ErrUnavailable)
	s.Do("CONFIG", "RESETSTAT")

	results := make(chan error, len(locks))
	for _, l := range locks {
		go func() { results <- l.Release() }()
	}
	turnedAway := regexp.MustCompile(`rejected_connections:([5-9]|\d\d)`)
	redistest.Eventually(t, "five connections are turned away", func() bool { return turnedAway.MatchString(s.Do("INFO", "stats").(string)) })
	s.Do("CONFIG", "SET", "maxclients", 1000)
	for range locks {
		Is(t, Receive(t, results), lualock.ErrLost)
	}
}

func TestHalfAReplyDoesNotTrapALoneCaller(t *testing.T) {
	for _, half := range []string{"+O", "*2\r\n:1\r\n", "*1\r\n$5\r\nab\r\n"} {
		t.Run(half, func(t *testing.T) {
			c, p := Proxied(t, Server(t), lualock.WithCommandTimeout(time.Hour))
			Once(p, "inspect", redistest.Reply(half))
			OK(t, c.Ping(ctx))
			OK(t, c.Ping(ctx))
			failed := make(chan error, 1)
			go func() {
				_, err := c.Inspect(Within(t, 100*time.Millisecond), "job")
				failed <- err
			}()
			Is(t, Receive(t, failed), lualock.ErrUnavailable, context.DeadlineExceeded)
		})
	}
}

func TestALoneCallerThatReadsForItselfCanStillGiveUp(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(time.Hour))
	for range 10 {
		arrived, proceed := HoldBack(t, p, "SET")
		// After a call that had the pipe to itself, the pipe's reader lets the next caller read its own reply.
		OK(t, c.Ping(ctx))
		OK(t, c.Ping(ctx))
		request, cancel := context.WithCancel(ctx)
		pending := AcquireLater(request, c, "job")
		Receive(t, arrived)
		cancel()
		Is(t, Receive(t, pending).Err, context.Canceled)
		releases := Count(p, "release")
		proceed()
		redistest.Eventually(t, "the missed grant is released", func() bool { return Count(p, "release") > releases })
	}
	OK(t, c.Close())
	Equal(t, "connections", p.Accepted(), 1)
	NoKeys(t, s)
}

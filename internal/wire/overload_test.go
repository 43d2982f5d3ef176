//go:build go1.25

package wire

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gomodule/redigo/redis"
)

// link is a server at the end of a link with a round trip and a bandwidth, in virtual time.
type link struct {
	router *Router

	mu         sync.Mutex
	roundTrip  time.Duration
	perCommand time.Duration
	lastReply  time.Time
	loaded     bool // the server has the script
	dials      int
	sent       map[string]int
	logged     []string
}

type linkConn struct {
	redis.Conn
	*link
	replies chan linkReply
	closed  chan struct{}
}

type linkReply struct {
	due time.Time
	err error
}

func newLink(t *testing.T, roundTrip, perCommand time.Duration) *link {
	l := &link{roundTrip: roundTrip, perCommand: perCommand, sent: map[string]int{}}
	l.router = newRouter(routerConfig{
		Addrs: []string{"a:1"}, Fixed: true, Timeout: 3 * time.Second,
		Log: func(message string, _ error) { l.with(func() { l.logged = append(l.logged, message) }) },
		Dial: func(context.Context, string) (redis.Conn, error) {
			l.with(func() { l.dials++ })
			return &linkConn{link: l, replies: make(chan linkReply, 1<<16), closed: make(chan struct{})}, nil
		},
	})
	t.Cleanup(l.router.Close)
	return l
}

func (l *link) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (c *linkConn) Send(command string, _ ...any) error {
	var reply linkReply
	c.with(func() {
		c.sent[command]++
		if c.loaded = c.loaded || command == "EVAL"; command == "EVALSHA" && !c.loaded {
			reply.err = redis.Error("NOSCRIPT No matching script.")
		}
		c.lastReply = slices.MaxFunc([]time.Time{time.Now().Add(c.roundTrip), c.lastReply.Add(c.perCommand)}, time.Time.Compare)
		reply.due = c.lastReply
	})
	c.replies <- reply
	return nil
}

func (c *linkConn) Flush() error { return nil }

func (c *linkConn) Close() error {
	close(c.closed)
	return nil
}

func (c *linkConn) Receive() (any, error) {
	select {
	case reply := <-c.replies:
		time.Sleep(time.Until(reply.due))
		return "OK", reply.err
	case <-c.closed:
		return nil, io.EOF
	}
}

// burst sends a request n times at once, and returns how many failed and how long the last took.
func (l *link) burst(n int, req Request) (failed int, took time.Duration) {
	began, errs := time.Now(), make(chan error, n)
	for range n {
		l.router.Start(req, func(r Response) { errs <- r.Err })
	}
	for range n {
		if <-errs != nil {
			failed++
		}
	}
	return failed, time.Since(began)
}

// flood keeps n ordinary calls under way until it is stopped. Each caller waits for at most patience.
type flood struct {
	inTime, unsent, wasted atomic.Int64
	stopped                atomic.Bool
	callers                sync.WaitGroup
}

func (l *link) flood(n int, patience time.Duration) *flood {
	f := new(flood)
	var next func()
	next = func() {
		if f.stopped.Load() {
			f.callers.Done()
			return
		}
		wantedBy := time.Now().Add(patience)
		l.router.Start(Request{Command: "SET", WantedBy: wantedBy}, func(r Response) {
			switch {
			case r.Err == nil && !time.Now().After(wantedBy):
				f.inTime.Add(1)
			case errors.Is(r.Err, ErrUnavailable) && r.Sent.IsZero():
				f.unsent.Add(1)
			default:
				f.wasted.Add(1)
			}
			next()
		})
	}
	f.callers.Add(n)
	for i := range 100 {
		for range n / 100 {
			next()
		}
		time.Sleep(time.Duration(i) * time.Millisecond / 2)
	}
	return f
}

// measure counts for five seconds, once the flood has settled.
func (f *flood) measure() (perSecond, unsent, wasted int64) {
	time.Sleep(8 * time.Second)
	f.inTime.Store(0)
	f.wasted.Store(0)
	time.Sleep(5 * time.Second)
	return f.inTime.Load() / 5, f.unsent.Load(), f.wasted.Load()
}

func (f *flood) stop() {
	f.stopped.Store(true)
	f.callers.Wait()
}

func TestThroughputLevelsOffAndTheRestIsNotSent(t *testing.T) {
	for name, tc := range map[string]struct {
		roundTrip, perCommand, patience time.Duration
		capacity                        int64 // in calls a second
		callers                         int
	}{
		"a distant server":  {800 * time.Millisecond, 0, time.Hour, 2560, 10_000},
		"impatient callers": {800 * time.Millisecond, 0, 1500 * time.Millisecond, 2560, 10_000},
		"a narrow link":     {20 * time.Millisecond, 2 * time.Millisecond, time.Hour, 500, 3000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				l := newLink(t, tc.roundTrip, tc.perCommand)
				f := l.flood(tc.callers, tc.patience)
				if rate, unsent, wasted := f.measure(); rate < tc.capacity*9/10 || unsent == 0 || wasted > 0 {
					t.Errorf("%d calls a second of %d, %d not sent, and %d sent in vain", rate, tc.capacity, unsent, wasted)
				}
				if failed, took := l.burst(50, Request{Command: "DEL", Lane: Urgent}); failed > 0 || took > 1500*time.Millisecond {
					t.Errorf("%d urgent calls failed, and the last took %v", failed, took)
				}
				f.stop()
				time.Sleep(time.Minute)
				l.with(func() {
					if len(l.logged) != 2 || l.logged[1] != "no longer overloaded" || l.dials != 1 {
						t.Errorf("%d dials, and the log has %q", l.dials, l.logged)
					}
				})
			})
		})
	}
}

func TestUpkeepIsBoundByBandwidthAndNotByDistance(t *testing.T) {
	for name, tc := range map[string]struct {
		calls                         int
		roundTrip, perCommand, within time.Duration
	}{
		"a distant server": {50_000, 400 * time.Millisecond, 0, 3 * time.Second},
		"a narrow link":    {10_000, 400 * time.Millisecond, time.Millisecond, 12 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				l := newLink(t, tc.roundTrip, tc.perCommand)
				if failed, took := l.burst(tc.calls, Request{Command: "PEXPIRE", Lane: Upkeep}); failed > 0 || took > tc.within {
					t.Errorf("%d calls failed, and the last took %v", failed, took)
				}
			})
		})
	}
}

func TestNewWorkGivesWayToUpkeep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 400*time.Millisecond, time.Millisecond)
		f := l.flood(5000, time.Hour)
		defer f.stop()
		// With an equal share of the link, they would take 20 s.
		if failed, took := l.burst(10_000, Request{Command: "PEXPIRE", Lane: Upkeep}); failed > 0 || took > 15*time.Second {
			t.Errorf("%d calls failed, and the last took %v", failed, took)
		}
	})
}

func TestALinkWhoseDelayRisesKeepsItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 200*time.Millisecond, 0)
		f := l.flood(2000, time.Hour)
		defer f.stop()
		l.with(func() { l.roundTrip = 700 * time.Millisecond })
		time.Sleep(2 * time.Second)
		// All must fit in one round trip. The last few wait for a batch if the writer runs before they are queued.
		if failed, took := l.burst(2000, Request{Command: "DEL", Lane: Urgent}); failed > 0 || took > 700*time.Millisecond+maxGathering {
			t.Errorf("%d urgent calls failed, and the last took %v", failed, took)
		}
	})
}

func TestUpkeepCatchesUpAfterTheDelayRises(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 100*time.Millisecond, 0)
		time.AfterFunc(250*time.Millisecond, func() { l.with(func() { l.roundTrip = 700 * time.Millisecond }) })
		// With the base window they would take 20 s.
		if failed, took := l.burst(60_000, Request{Command: "PEXPIRE", Lane: Upkeep}); failed > 0 || took > 8*time.Second {
			t.Errorf("%d calls failed, and the last took %v", failed, took)
		}
	})
}

func TestALargeWindowAddsLittleDelayOnAFastLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, time.Millisecond, 20*time.Microsecond)
		go l.burst(100_000, Request{Command: "PEXPIRE", Lane: Upkeep})
		for range 20 {
			if _, took := l.burst(1, Request{Command: "SET"}); took > 400*time.Millisecond {
				t.Fatalf("a call took %v", took)
			}
		}
	})
}

func TestABurstWithShortDeadlinesIsServedOnAFastLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 5*time.Millisecond, 0)
		if failed, _ := l.burst(5000, Request{Command: "SET", WantedBy: time.Now().Add(50 * time.Millisecond)}); failed > 0 {
			t.Errorf("%d calls failed", failed)
		}
	})
}

func TestUpkeepGoesByItsDeadlinesAndEndsAtThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, time.Millisecond, time.Millisecond)
		slow := make(chan int)
		go func() {
			failed, _ := l.burst(20_000, Request{Command: "PEXPIRE", Lane: Upkeep, WantedBy: time.Now().Add(10 * time.Second)})
			slow <- failed
		}()
		time.Sleep(time.Second)
		if failed, _ := l.burst(1, Request{Command: "PEXPIRE", Lane: Upkeep, WantedBy: time.Now().Add(2 * time.Second)}); failed > 0 {
			t.Error("the nearest deadline did not go first")
		}
		// A quorum's slow server would otherwise pile up the renewals that the others have confirmed.
		if failed := <-slow; failed < 8000 || failed > 10_000 {
			t.Errorf("%d of 20,000 calls were dropped, where the link carries half in time", failed)
		}
	})
}

func TestImpatientCallersOnANarrowLinkStillGetWorkDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 20*time.Millisecond, 2*time.Millisecond)
		var inTime atomic.Int64
		for range 20_000 { // two a millisecond, for 10 s
			wantedBy := time.Now().Add(400 * time.Millisecond)
			l.router.Start(Request{Command: "SET", WantedBy: wantedBy}, func(r Response) {
				if r.Err == nil && !time.Now().After(wantedBy) {
					inTime.Add(1)
				}
			})
			time.Sleep(500 * time.Microsecond)
		}
		// If all were sent, only the first 250 would be in time.
		if n := inTime.Load(); n < 1000 {
			t.Errorf("%d calls were answered in time, of the 5,000 that the link carries", n)
		}
	})
}

func TestASlowLinkIsNotMistakenForADeadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 0, 0)
		for range 5 {
			for _, roundTrip := range []time.Duration{800 * time.Millisecond, 1400 * time.Millisecond} {
				l.with(func() { l.roundTrip = roundTrip })
				if r := l.router.Do(&Request{Command: "PING"}); r.Err != nil || r.InDoubt() {
					t.Fatalf("the response is %+v", r)
				}
			}
		}
	})
}

func TestAServerThatLacksAScriptGetsOneCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, script := newLink(t, 10*time.Millisecond, 0), NewScript("return 1")
		for restarts := 1; restarts <= 3; restarts++ {
			l.with(func() { l.loaded = false })
			failed, _ := l.burst(3000, Request{Script: script, Lane: Upkeep})
			l.with(func() {
				if failed > 0 || l.sent["EVAL"] != restarts {
					t.Errorf("%d calls failed, and %d restarts cost %d copies", failed, restarts, l.sent["EVAL"])
				}
			})
		}
	})
}

//go:build go1.25

package lualocktest_test

// Every time in this file is on a bubble's clock. synctest.Test also fails a test that leaves a goroutine behind.

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualocktest"
)

const (
	ttl     = 30 * time.Second // the default
	renewal = ttl / 3
)

var quiet = lualock.WithLogger(slog.New(slog.DiscardHandler))

// inBubble runs the test in a bubble with a server, beside the other tests' bubbles.
func inBubble(t *testing.T, test func(*testing.T, *lualocktest.Server)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, lualocktest.NewServer(t)) })
}

func wantErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func wantElapsed(t *testing.T, start time.Time, least, most time.Duration) {
	t.Helper()
	if elapsed := time.Since(start); elapsed < least || elapsed > most {
		t.Fatalf("%v passed, want %v to %v", elapsed, least, most)
	}
}

// awaitLoss gives up after an hour. Renewals keep a bubble busy, so it would never report a deadlock.
func awaitLoss(t *testing.T, l *lualock.Lock) {
	t.Helper()
	select {
	case <-l.Context().Done():
	case <-time.After(time.Hour):
	}
	wantErr(t, "the cause", context.Cause(l.Context()), lualock.ErrLost)
}

// try returns the error of one try at the lock, and releases the lock if it got it.
func try(c *lualock.Client, opts ...lualock.Option) error {
	l, err := c.TryAcquire(context.Background(), "job", opts...)
	if err != nil {
		return err
	}
	return l.Release()
}

// wantHeldFor checks that the key lasts for exactly d from now.
func wantHeldFor(t *testing.T, c *lualock.Client, d time.Duration) {
	t.Helper()
	time.Sleep(d - time.Millisecond)
	wantErr(t, "a try in the last millisecond", try(c), lualock.ErrHeld)
	time.Sleep(time.Millisecond)
	wantErr(t, "a try at the end", try(c), nil)
}

func TestBubbleLossIsSeenAtTheNextRenewal(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		l, start := acquire(t, server.Client(quiet)), time.Now()
		server.Lose("job")
		awaitLoss(t, l)
		wantElapsed(t, start, renewal, renewal)
	})
}

func TestBubbleLongOutageLosesTheLockAndTheClientRecovers(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		client := server.Client(quiet)
		l, start := acquire(t, client), time.Now()
		trusted := time.Until(l.ValidUntil())
		server.SetDown(true)
		awaitLoss(t, l)
		wantElapsed(t, start, trusted, trusted)
		wantErr(t, "a try in the outage", try(client), lualock.ErrUnavailable)
		time.Sleep(ttl - time.Since(start))
		server.SetDown(false)
		wantErr(t, "a try after the outage", try(client), nil)
	})
}

func TestBubbleHolderAndWaiterRideOutAShortOutage(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		l := acquire(t, server.Client(quiet))
		waited := make(chan error, 1)
		waiter := server.Client(quiet)
		go func() {
			waited <- waiter.Do(t.Context(), "job", func(context.Context, *lualock.Lock) error { return nil })
		}()
		synctest.Wait()
		server.SetDown(true)
		time.Sleep(renewal + time.Second)
		server.SetDown(false)
		time.Sleep(ttl)
		start := time.Now()
		wantErr(t, "Release", l.Release(), nil)
		wantErr(t, "the wait", <-waited, nil)
		wantElapsed(t, start, 0, 0) // so the waiter has subscribed again
	})
}

func TestBubbleHoldLastsAnHour(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		l := acquire(t, server.Client())
		time.Sleep(time.Hour)
		wantErr(t, "a try", try(server.Client()), lualock.ErrHeld)
		wantErr(t, "Release", l.Release(), nil)
	})
}

// A waiter that missed its message would have to poll, and the clock would show that.
func TestBubbleWaitersAreHandedTheLockInOrderAndAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		const waiters, work = 12, 70 * time.Millisecond
		clients := []*lualock.Client{server.Client(), server.Client(), server.Client()}
		l, start := acquire(t, server.Client()), time.Now()
		var wg sync.WaitGroup
		for i := range waiters {
			wg.Go(func() {
				err := clients[i%len(clients)].Do(t.Context(), "job", func(context.Context, *lualock.Lock) error {
					if got, want := time.Since(start), time.Duration(i+1)*work; got != want {
						t.Errorf("waiter %d got the lock after %v, want %v", i, got, want)
					}
					time.Sleep(work)
					return nil
				})
				if err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		time.Sleep(work)
		wantErr(t, "Release", l.Release(), nil)
		wg.Wait()
	})
}

func TestBubbleSharesExpireOneByOne(t *testing.T) {
	for name, kind := range map[string]lualock.Option{"shared": lualock.WithShared(), "semaphore": lualock.WithSemaphore(2)} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, server *lualocktest.Server) {
				client := server.Client(quiet)
				acquire(t, client, kind, lualock.WithoutRenewal())
				renewed := acquire(t, client, kind)
				if name == "semaphore" {
					wantErr(t, "a third share", try(client, kind), lualock.ErrHeld)
				}
				time.Sleep(ttl)
				if state, err := client.Inspect(t.Context(), "job"); err != nil || len(state.Holders) != 1 {
					t.Fatalf("Inspect = %+v, %v, want only the renewed share", state, err)
				}
				wantErr(t, "a share in the expired one's place", try(client, kind), nil)
				wantErr(t, "an exclusive try", try(client), lualock.ErrHeld)
				wantErr(t, "Release", renewed.Release(), nil)
			})
		})
	}
}

func TestBubbleFencesRiseWhetherTheClockMovesOrNot(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		client := server.Client()
		var last int64
		for _, pause := range []time.Duration{0, 0, time.Hour} {
			time.Sleep(pause)
			l := acquire(t, client, lualock.WithFence())
			fence, _ := l.Fence()
			// An hour outlasts the fence key, so only the server's TIME can make that fence rise.
			if fence <= last {
				t.Fatalf("after a pause of %v, fence %d follows %d", pause, fence, last)
			}
			last = fence
			wantErr(t, "Release", l.Release(), nil)
		}
	})
}

func TestBubbleMinimumHoldOutlastsTheRelease(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		client := server.Client()
		wantErr(t, "Release", acquire(t, client, lualock.WithMinHold(time.Hour)).Release(), nil)
		wantHeldFor(t, client, time.Hour)
	})
}

func TestBubbleMaximumHoldEndsTheRenewals(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		const maxHold = 2 * time.Minute
		client := server.Client(quiet)
		l, start := acquire(t, client, lualock.WithMaxHold(maxHold)), time.Now()
		awaitLoss(t, l)
		wantElapsed(t, start, maxHold-renewal, maxHold)
		time.Sleep(maxHold - time.Since(start))
		wantErr(t, "a try", try(client), nil)
	})
}

func TestBubbleDetachedHoldLastsUntilItsLeaseEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		first, second := server.Client(), server.Client()
		token, err := acquire(t, first).Detach(t.Context(), time.Hour)
		wantErr(t, "Detach", err, nil)
		time.Sleep(time.Hour - time.Second)
		l, err := second.Resume(t.Context(), "job", token)
		wantErr(t, "Resume", err, nil)
		_, err = l.Detach(t.Context(), time.Hour)
		wantErr(t, "the second Detach", err, nil)
		wantHeldFor(t, first, time.Hour)
	})
}

func thousandNames() []string {
	names := make([]string, 1000)
	for i := range names {
		names[i] = fmt.Sprint("job:", i)
	}
	return names
}

func TestBubbleGroupOfAThousandIsRenewed(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		start := time.Now()
		group, err := server.Client().AcquireAll(t.Context(), thousandNames())
		wantErr(t, "AcquireAll", err, nil)
		wantElapsed(t, start, 0, 0)
		time.Sleep(renewal)
		synctest.Wait()
		for _, name := range thousandNames() {
			if left := time.Until(group.Lock(name).ValidUntil()); left <= ttl-renewal {
				t.Fatalf("%s has only %v left", name, left)
			}
		}
		wantErr(t, "Release", group.Release(), nil)
	})
}

// Requests, replies and hand-off messages all flood connections that have no buffer.
func TestBubbleThousandConcurrentHandOffsTakeNoTime(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		start := time.Now()
		group, err := server.Client().AcquireAll(t.Context(), thousandNames())
		wantErr(t, "AcquireAll", err, nil)
		waiter := server.Client()
		var wg sync.WaitGroup
		for _, name := range thousandNames() {
			wg.Go(func() {
				if err := waiter.Do(t.Context(), name, func(context.Context, *lualock.Lock) error { return nil }); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		wantErr(t, "Release", group.Release(), nil)
		wg.Wait()
		wantElapsed(t, start, 0, 0)
	})
}

func TestBubbleOpenReachesTheServerOfItsURL(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		other := lualocktest.NewServer(t)
		client, err := lualock.Open(server.URL(), quiet)
		wantErr(t, "Open", err, nil)
		defer client.Close()
		acquire(t, client, lualock.WithoutRenewal())
		wantErr(t, "a try on another server", try(other.Client()), nil)
		wantHeldFor(t, server.Client(), ttl)
	})
}

func TestBubbleQuorumOutlivesOneServerAndNotTwo(t *testing.T) {
	inBubble(t, func(t *testing.T, first *lualocktest.Server) {
		second, third := lualocktest.NewServer(t), lualocktest.NewServer(t)
		client, err := lualock.OpenQuorum([]string{first.URL(), second.URL(), third.URL()}, quiet)
		wantErr(t, "OpenQuorum", err, nil)
		defer client.Close()
		l := acquire(t, client)
		first.SetDown(true)
		time.Sleep(ttl)
		wantErr(t, "Err with one server down", l.Err(), nil)
		second.SetDown(true)
		time.Sleep(ttl)
		wantErr(t, "Err with two servers down", l.Err(), lualock.ErrLost)
	})
}

func TestBubbleOtherClientsFailToConnect(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		if _, err := redis.DialURL(server.URL()); err == nil {
			t.Error("redigo connected")
		}
		_, err := net.Dial("unix", strings.TrimPrefix(server.URL(), "unix://"))
		if err == nil || !strings.Contains(err.Error(), "synctest-bubble") {
			t.Errorf("Dial = %v, want an error that names the bubble", err)
		}
	})
}

func TestBubbleClientDoesNotUseItsOwnDialFunction(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		var dials atomic.Int32
		for name, option := range dialOptions(&dials) {
			wantErr(t, "a try with "+name, try(server.Client(option)), nil)
		}
		if dials.Load() != 0 {
			t.Error("a dial function was called")
		}
	})
}

func TestBubbleOtherDialOptionsApply(t *testing.T) {
	inBubble(t, func(t *testing.T, server *lualocktest.Server) {
		acquire(t, server.Client(lualock.WithDialOptions(redis.DialDatabase(1))))
		wantErr(t, "a try in database 0", try(server.Client()), nil)
		wantErr(t, "a try in database 1", try(server.Client(lualock.WithDialOptions(redis.DialDatabase(1)))), lualock.ErrHeld)
	})
}

func TestServerHasNoTLSAndNoPasswordInABubbleOrOutside(t *testing.T) {
	login := func(password string) lualock.ClientOption {
		return lualock.WithCredentials(func(context.Context) (string, string, error) { return "", password, nil })
	}
	test := func(t *testing.T, server *lualocktest.Server) {
		patient := lualock.WithCommandTimeout(time.Minute)
		wantErr(t, "Ping with no password", server.Client(patient, login("")).Ping(t.Context()), nil)
		if err := server.Client(quiet, patient, login("secret")).Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "AUTH") {
			t.Errorf("Ping with a password = %v, want a refused AUTH", err)
		}
		if server.Client(quiet, lualock.WithTLSConfig(new(tls.Config))).Ping(t.Context()) == nil {
			t.Error("Ping with TLS succeeded")
		}
	}
	test(t, lualocktest.NewServer(t))
	inBubble(t, test)
}

// The test ends with a lock held, a waiter in its queue and neither client closed.
func TestBubblesThatEndInMidWorkLeaveNothingToTheNext(t *testing.T) {
	for _, down := range []bool{false, true, false} {
		synctest.Test(t, func(t *testing.T) {
			server := lualocktest.NewServer(t)
			_, err := server.Client(quiet).TryAcquire(t.Context(), "job")
			wantErr(t, "TryAcquire", err, nil)
			waited := make(chan error, 1)
			t.Cleanup(func() { wantErr(t, "the wait", <-waited, lualock.ErrClosed) })
			waiter := server.Client(quiet)
			go func() {
				_, err := waiter.Acquire(context.Background(), "job")
				waited <- err
			}()
			synctest.Wait()
			server.SetDown(down)
		})
	}
}

func TestBubbleServerStopsWhenTheTestEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var client *lualock.Client
		t.Cleanup(func() { // this runs after the server's own
			defer client.Close()
			wantErr(t, "Ping after the end", client.Ping(context.Background()), lualock.ErrUnavailable)
		})
		client, err := lualock.Open(lualocktest.NewServer(t).URL(), quiet)
		wantErr(t, "Open", err, nil)
		wantErr(t, "Ping", client.Ping(t.Context()), nil)
	})
}

// fatalRecorder keeps the message of Fatal, and does not fail the test.
type fatalRecorder struct {
	testing.TB
	message string
}

func (r *fatalRecorder) Fatal(args ...any) {
	r.message = fmt.Sprint(args...)
	runtime.Goexit()
}

func TestBubbleRefusesAServerFromOutside(t *testing.T) {
	recorder := &fatalRecorder{TB: t}
	server := lualocktest.NewServer(recorder)
	synctest.Test(t, func(t *testing.T) {
		for name, use := range map[string]func(){"URL": func() { server.URL() }, "Client": func() { server.Client() }} {
			recorder.message = ""
			go use()
			synctest.Wait()
			if !strings.Contains(recorder.message, "call NewServer inside synctest.Test") {
				t.Errorf("%s failed the test with %q, want the way out", name, recorder.message)
			}
		}
	})
}

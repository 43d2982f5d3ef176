package behaviour_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

func TestStateListsTheFirstHundredWaitersInOrderWithWhatEachAsksFor(t *testing.T) {
	c := Open(t, Server(t).URL())
	Acquire(t, c, "job", lualock.WithSemaphore(3))
	Enqueue(ctx, t, c, "job", lualock.WithLabel("writer"))
	Enqueue(ctx, t, c, "job", lualock.WithLabel("reader"), lualock.WithShared())
	Enqueue(ctx, t, c, "job", lualock.WithLabel("five"), lualock.WithSemaphore(5))
	for range 100 {
		AcquireLater(ctx, c, "job")
	}
	AwaitWaiters(t, c, "job", 103)

	state := Inspect(t, c, "job")
	Equal(t, "the limit", state.Limit, 3)
	Equal(t, "waiters listed", len(state.Queue), 100)
	for i, want := range []string{"writer false 0", "reader true 0", "five true 5", " false 0"} {
		w := state.Queue[i]
		Equal(t, "a waiter", fmt.Sprintf("%s %t %d", w.Token.Label(), w.Shared, w.Limit), want)
	}
}

func TestARefusalUnderAnotherLimitGivesBothLimits(t *testing.T) {
	c := Open(t, Server(t).URL())
	Acquire(t, c, "job", lualock.WithSemaphore(1))
	_, err := c.TryAcquire(ctx, "job", lualock.WithSemaphore(5))
	Mentions(t, err, "as a semaphore with a limit of 1, and a request for a semaphore with a limit of 5")
	_, err = c.TryAcquire(ctx, "job", lualock.WithShared())
	Mentions(t, err, "limit of 1, and a request for a read lock")
	for _, opt := range []lualock.Option{lualock.WithSemaphore(1), lualock.WithLabel("exclusive")} {
		_, err = c.TryAcquire(ctx, "job", opt)
		Equal(t, "the error speaks of limits", strings.Contains(err.Error(), "limit"), false)
	}
}

const ownHoldWarning, ownHoldError = "its own caller holds", "not re-entrant"

func TestAWaitBehindTheCallersOwnHoldIsLoggedOnceAndItsErrorSaysSo(t *testing.T) {
	exclusive, read, one, two := lualock.WithLabel(""), lualock.WithShared(), lualock.WithSemaphore(1), lualock.WithSemaphore(2)
	for name, tc := range map[string]struct {
		outer, inner lualock.Option
		rival        *lualock.Option // asks between the two
		behindItself bool
	}{
		"exclusive twice":               {exclusive, exclusive, nil, true},
		"a read lock inside a write":    {exclusive, read, nil, true},
		"an upgrade beside a reader":    {read, exclusive, &read, true},
		"a reader behind a writer":      {read, read, &exclusive, true},
		"the only permit":               {one, one, nil, true},
		"another limit":                 {two, one, nil, true},
		"a permit that a rival can end": {two, two, &two, false},
	} {
		t.Run(name, func(t *testing.T) {
			var log Log
			c := Open(t, Server(t).URL(), log.Option())
			outer := Acquire(t, c, "job", tc.outer)
			if tc.rival != nil {
				rival := AcquireLater(ctx, c, "job", *tc.rival)
				if name == "a reader behind a writer" {
					AwaitWaiters(t, c, "job", 1)
				} else {
					Granted(t, rival)
				}
			}
			// The outer hold must be found even though another lock's context is in between, and Run has derived
			// a new context from its own.
			var err error
			OK(t, outer.Run(outer.Context(), func(ctx context.Context, _ *lualock.Lock) error {
				return c.Do(ctx, "other", func(ctx context.Context, _ *lualock.Lock) error {
					wait, cancel := context.WithCancel(ctx)
					defer cancel()
					before := c.Stats().Waiting
					inner := Enqueue(wait, t, c, "job", tc.inner, lualock.WithTTL(60*time.Millisecond)) // which makes it ask often
					awaitStats(t, c, "the call waits", func(s lualock.Stats) bool { return s.Waiting > before })
					if tc.behindItself {
						log.Await(t, ownHoldWarning)
					}
					cancel()
					err = Receive(t, inner).Err
					return nil
				})
			}))
			Is(t, err, context.Canceled)
			Equal(t, "the error names the cause", strings.Contains(err.Error(), ownHoldError), tc.behindItself)
			_ = c.Close() // writes the log out
			Equal(t, "one warning", len(log.Lines(ownHoldWarning)) == 1, tc.behindItself)
		})
	}
}

func TestOnlyAHoldThatIsReallyInTheWayIsBlamed(t *testing.T) {
	var log Log
	url := Server(t).URL()
	c, sameServer, otherDatabase := Open(t, url, log.Option()), Open(t, url, log.Option()), Open(t, url+"/1", log.Option())
	blamed := func(client *lualock.Client, held *lualock.Lock) bool {
		_, err := client.TryAcquire(context.WithoutCancel(held.Context()), "job")
		Is(t, err, lualock.ErrHeld)
		return strings.Contains(err.Error(), ownHoldError)
	}
	own := Acquire(t, c, "job")
	Acquire(t, otherDatabase, "job")
	Equal(t, "through its own client", blamed(c, own), true)
	Equal(t, "through another client", blamed(sameServer, own), true)
	Equal(t, "the same name elsewhere", blamed(otherDatabase, own), false)
	OK(t, own.Release())
	Acquire(t, c, "job")
	Equal(t, "a hold that has ended", blamed(c, own), false)

	reader := Acquire(t, c, "document", lualock.WithShared())
	OK(t, c.Do(reader.Context(), "document", func(context.Context, *lualock.Lock) error { return nil }, lualock.WithShared()))
	_ = errors.Join(c.Close(), sameServer.Close())
	Equal(t, "warnings, where nothing waited", len(log.Lines(ownHoldWarning)), 0)
}

func TestADefaultMaximumWaitBoundsEveryWaitUnlessTheCallHasItsOwn(t *testing.T) {
	url := Server(t).URL()
	rival, c := Open(t, url), Open(t, url, lualock.WithDefaults(lualock.WithMaxWait(50*time.Millisecond)))
	held := Acquire(t, rival, "job")
	patient := Enqueue(ctx, t, c, "job", lualock.WithMaxWait(time.Hour))
	_, groupErr := c.AcquireAll(ctx, []string{"job"})
	for _, err := range []error{groupErr, Receive(t, AcquireLater(ctx, c, "job")).Err} {
		Equal(t, "the wait ran out", errors.Is(err, context.DeadlineExceeded), true)
	}
	OK(t, held.Release())
	Granted(t, patient)
}

package behaviour_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestReadersShareAndCannotStarveAWriter(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	a, b := Acquire(t, c, "doc", lualock.WithShared()), Acquire(t, c, "doc", lualock.WithShared())
	writer := Enqueue(ctx, t, c, "doc")
	_, err := c.TryAcquire(ctx, "doc", lualock.WithShared())
	Is(t, err, lualock.ErrHeld)
	readers := []<-chan Acquired{Enqueue(ctx, t, c, "doc", lualock.WithShared()), Enqueue(ctx, t, c, "doc", lualock.WithShared())}
	state := Inspect(t, c, "doc")
	Equal(t, "the state", fmt.Sprint(state.Shared, len(state.Holders), state.Waiters), "true 2 3")

	OK(t, a.Release())
	Equal(t, "the holder", Inspect(t, c, "doc").Holders[0].Token, b.Token())
	OK(t, b.Release())
	w := Granted(t, writer)
	HeldBy(t, s, w)
	OK(t, w.Release())
	a, b = Granted(t, readers[0]), Granted(t, readers[1])
	OK(t, a.Release())
	OK(t, b.Release())
	NoKeys(t, s)
}

func TestAWriterThatGivesUpLetsReadersIn(t *testing.T) {
	c := Open(t, Server(t).URL())
	Acquire(t, c, "doc", lualock.WithShared())
	request, cancel := context.WithCancel(ctx)
	Enqueue(request, t, c, "doc")
	reader := Enqueue(ctx, t, c, "doc", lualock.WithShared())
	cancel()
	Granted(t, reader)
}

func TestASemaphoreAdmitsAtMostItsLimit(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	var inside atomic.Int32
	OK(t, InParallel(12, func(int) (err error) {
		for i := 0; i < 10 && err == nil; i++ {
			err = c.Do(ctx, "pool", func(ctx context.Context, _ *lualock.Lock) error {
				n := inside.Add(1)
				defer inside.Add(-1)
				state, err := c.Inspect(ctx, "pool")
				if n > 3 || len(state.Holders) > 3 {
					return fmt.Errorf("%d are inside, and %d hold", n, len(state.Holders))
				}
				return err
			}, lualock.WithSemaphore(3))
		}
		return err
	}))
	NoKeys(t, s)
}

func TestAnotherLimitWaitsForTheSetToDrain(t *testing.T) {
	c := Open(t, Server(t).URL())
	holder := Acquire(t, c, "pool", lualock.WithSemaphore(3))
	waiter := Enqueue(ctx, t, c, "pool", lualock.WithSemaphore(5))
	OK(t, holder.Release())
	Granted(t, waiter)
}

func TestOneHoldersDeathFreesOnlyItsShare(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	dying, p := Proxied(t, s, lualock.WithCommandTimeout(time.Second))
	opts := []lualock.Option{lualock.WithSemaphore(2), lualock.WithTTL(2 * time.Second), lualock.WithSafetyMargin(500 * time.Millisecond)}
	survivor := Acquire(t, c, "pool", opts...)
	dead := Acquire(t, dying, "pool", opts...).Context()
	p.Blackhole()
	heir := Acquire(t, c, "pool", opts...)
	Is(t, context.Cause(dead), lualock.ErrLost)
	Equal(t, "holders", len(Inspect(t, c, "pool").Holders), 2)

	OK(t, c.Revoke(ctx, "pool", heir.Token()))
	Is(t, CauseOf(t, heir.Context()), lualock.ErrLost)
	OK(t, survivor.Release())
	NoKeys(t, s)
}

func TestAUsersSortedSetIsNoSemaphore(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s)
	s.Do("ZADD", "scores", 1, "ann", 9e15, "bob")
	before := s.Do("DUMP", "scores")
	request, cancel := context.WithCancel(ctx)
	waiter := Enqueue(request, t, c, "scores", lualock.WithShared())
	redistest.Eventually(t, "a second look", func() bool { return Count(p, "acquire") > 1 })
	cancel()
	Is(t, Receive(t, waiter).Err, context.Canceled)
	_, err := c.Resume(ctx, "scores", "bob")
	Is(t, err, lualock.ErrLost)
	OK(t, c.Close())
	Equal(t, "the set", s.Do("DUMP", "scores"), before)
	Equal(t, "its TTL", s.Do("PTTL", "scores"), any(int64(-1)))
	Equal(t, "the keys", len(s.Keys()), 1)
}

// The release.lua of protocol 1 computes the expiry of every share that it hands off from the queue's clock, as the
// first waiter read it. That clock can jump, and a share must still not expire while its holder trusts it.
func TestAShareLastsAsLongAsItIsTrustedWhoeverHandsItOver(t *testing.T) {
	s := Server(t)
	const queue = "job:lualock:queue{job}"
	release, err := os.ReadFile("../../../scripts/testdata/protocol1/release.lua")
	OK(t, err)
	c, p := Proxied(t, s)
	s.Do("SET", "job", "writer", "PX", 600_000)
	s.Do("EVAL", Scripts()["acquire"], 2, "job", queue, "silent reader", 600_000, 0, 60_000)
	s.Do("PEXPIRE", queue, 80_000) // a MIGRATE that takes 20 s does this to the queue's clock
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "extend" {
			return redistest.Reply("-LOADING so that the first lease stays\r\n")
		}
		return redistest.Forward
	})
	waiter := Enqueue(ctx, t, c, "job", lualock.WithShared())
	awaitSubscribers(t, s, 1)
	// The waiter asks once more when it has subscribed. Wait for that, since it would ignore a hand-off to an earlier request.
	redistest.Eventually(t, "the waiter is at rest", func() bool { return Count(p, "acquire") >= 3 && Inspect(t, c, "job").Waiters == 2 })
	s.Do("EVAL", release, 2, "job", queue, "writer")

	l := Granted(t, waiter)
	expiry, err := strconv.ParseInt(s.Do("ZSCORE", "job", string(l.Token())).(string), 10, 64)
	OK(t, err)
	if early := l.ValidUntil().Sub(time.UnixMilli(expiry)); early > 0 {
		t.Fatalf("the share ends %v before its holder stops trusting it", early)
	}
}

package behaviour_test

// Each test here forces one race in a hand-off.

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// handOff is the setup of these tests: a holder, and a second client that will wait for its lock. That client is
// behind a proxy, and has already subscribed.
type handOff struct {
	s      *redistest.Server
	p      *redistest.Proxy
	c      *lualock.Client
	rival  *lualock.Client
	holder *lualock.Lock
}

func newHandOff(t *testing.T) handOff {
	h := handOff{s: Server(t)}
	h.c, h.p = Proxied(t, h.s, lualock.WithCommandTimeout(Patience))
	h.rival = Open(t, h.s.URL())
	h.holder = Acquire(t, h.rival, "warm-up")
	waiter := Enqueue(ctx, t, h.c, "warm-up")
	awaitSubscribers(t, h.s, 1)
	OK(t, h.holder.Release())
	OK(t, Granted(t, waiter).Release())
	h.holder = Acquire(t, h.rival, "job")
	return h
}

func isMessage(chunk []byte) bool { return bytes.Contains(chunk, []byte("\r\nmessage\r\n")) }

// holdMessages delays pub/sub messages until deliver is called.
func (h handOff) holdMessages(t *testing.T) (published <-chan struct{}, deliver func()) {
	seen, gate := make(chan struct{}), make(chan struct{})
	see := sync.OnceFunc(func() { close(seen) })
	h.p.OnReply(func(chunk []byte) bool {
		if isMessage(chunk) {
			see()
			<-gate
		}
		return true
	})
	deliver = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(deliver)
	return seen, deliver
}

func TestAHandOffBecomesAFullLease(t *testing.T) {
	h := newHandOff(t)
	waiter := Enqueue(ctx, t, h.c, "job", lualock.WithTTL(time.Hour))
	OK(t, h.holder.Release())
	l := Granted(t, waiter)
	if trusted, left := l.ValidUntil(), PTTL(h.s, "job"); time.Until(trusted) > left {
		t.Fatalf("trusted for %v, with %v left", time.Until(trusted), left)
	}
	redistest.Eventually(t, "the full lease", func() bool { return time.Until(l.ValidUntil()) > 50*time.Minute })
}

func TestHoldsWithTermsOfTheirOwnConfirmAHandOff(t *testing.T) {
	h := newHandOff(t)
	for _, opt := range []lualock.Option{
		lualock.WithFence(), lualock.WithoutRenewal(), lualock.WithMaxHold(time.Hour),
		lualock.WithSafetyMargin(10 * time.Second), lualock.WithMinHold(time.Millisecond),
	} {
		waiter := Enqueue(ctx, t, h.c, "job", lualock.WithTTL(time.Hour), opt)
		Once(h.p, "extend", redistest.Reply("-NOPERM no renewal may stand in for the confirmation\r\n"))
		OK(t, h.holder.Release())
		h.holder = Granted(t, waiter)
		if trusted := time.Until(h.holder.ValidUntil()); trusted < 50*time.Minute {
			t.Fatalf("the first lease is trusted for %v", trusted)
		}
	}
}

func TestACancelThatRacesWithAHandOffPassesTheLockOn(t *testing.T) {
	h := newHandOff(t)
	request, cancel := context.WithCancel(ctx)
	first := Enqueue(request, t, h.c, "job", lualock.WithLabel("first"), lualock.WithMinHold(time.Hour))
	second := Enqueue(ctx, t, h.rival, "job", lualock.WithLabel("second"))
	leaving, proceed := HoldBack(t, h.p, "release")
	cancel()
	Is(t, Receive(t, first).Err, context.Canceled)
	Receive(t, leaving)
	OK(t, h.holder.Release())
	Equal(t, "the holder", Inspect(t, h.rival, "job").Holders[0].Token.Label(), "first")
	proceed()
	OK(t, h.c.Close())
	Equal(t, "the holder", Inspect(t, h.rival, "job").Holders[0].Token.Label(), "second")
	OK(t, Granted(t, second).Release())
	NoKeys(t, h.s)
}

func TestALostMessageOnlyDelaysTheWaiter(t *testing.T) {
	h := newHandOff(t)
	h.p.OnReply(func(chunk []byte) bool { return !isMessage(chunk) })
	waiter := Enqueue(ctx, t, h.c, "job")
	OK(t, h.holder.Release())
	HeldBy(t, h.s, Granted(t, waiter))
}

func TestASilentSubscriptionIsReplaced(t *testing.T) {
	h := newHandOff(t)
	waiter := Enqueue(ctx, t, h.c, "job")
	Once(h.p, "SUBSCRIBE", redistest.MuteAfter)
	redistest.Eventually(t, "a new subscriber", func() bool { return h.p.Accepted() == 3 })
	OK(t, h.holder.Release())
	HeldBy(t, h.s, Granted(t, waiter))
}

// lateMessage has the waiter's grant expire and a rival take the lock, and then
// delivers the message. The waiter must go back to the server and wait on.
func (h handOff) lateMessage(t *testing.T, waiter <-chan Acquired, deliver func()) {
	t.Helper()
	deliver()
	asked := Count(h.p, "acquire")
	redistest.Eventually(t, "the waiter asks again", func() bool {
		if len(waiter) > 0 {
			t.Fatal("the waiter believed a late message")
		}
		return Count(h.p, "acquire") >= asked+2
	})
	h.s.Do("DEL", "job")
	HeldBy(t, h.s, Granted(t, waiter))
}

func (h handOff) takeAfterExpiry(t *testing.T) {
	redistest.Eventually(t, "the grant expires", func() bool { return h.s.Do("SET", "job", "rival", "NX", "PX", 600_000) != nil })
}

func TestAMessageThatArrivesAfterItsGrantExpiredIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	published, deliver := h.holdMessages(t)
	waiter := Enqueue(ctx, t, h.c, "job", lualock.WithTTL(400*time.Millisecond))
	// Hold back the waiter's next refresh, as a slow network would.
	_, proceed := HoldBack(t, h.p, "acquire")
	OK(t, h.holder.Release())
	Receive(t, published)
	h.takeAfterExpiry(t)
	proceed()
	h.lateMessage(t, waiter, deliver)
}

func TestAMessageForAnEarlierRefreshIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	published, deliver := h.holdMessages(t)
	waiter := Enqueue(ctx, t, h.c, "job")
	_, proceed := HoldBack(t, h.p, "acquire")
	OK(t, h.holder.Release())
	Receive(t, published)
	h.s.Do("SET", "job", "rival", "PX", 600_000) // as if the grant had expired
	proceed()
	AwaitWaiters(t, h.rival, "job", 1)
	h.lateMessage(t, waiter, deliver)
}

func TestAMessageForARefreshThatWasSentTwiceIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	published, deliver := h.holdMessages(t)
	resent, gate := make(chan struct{}), make(chan struct{})
	var attempts atomic.Int32
	h.p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "acquire" {
			switch attempts.Add(1) {
			case 1:
				return redistest.CutAfter
			case 2:
				close(resent)
				<-gate
			}
		}
		return redistest.Forward
	})
	waiter := AcquireLater(ctx, h.c, "job")
	Receive(t, resent)
	OK(t, h.holder.Release())
	Receive(t, published)
	h.s.Do("SET", "job", "rival", "PX", 600_000) // as if the grant had expired
	close(gate)
	AwaitWaiters(t, h.rival, "job", 1)
	h.lateMessage(t, waiter, deliver)
}

func TestAMessageThatOvertakesItsReplyIsNotMissed(t *testing.T) {
	h := newHandOff(t)
	published, gate := make(chan struct{}), make(chan struct{})
	h.p.OnReply(func(chunk []byte) bool {
		if isMessage(chunk) {
			close(published)
		} else if bytes.Contains(chunk, []byte(h.holder.Token())) {
			<-gate
		}
		return true
	})
	waiter := AcquireLater(ctx, h.c, "job")
	AwaitWaiters(t, h.rival, "job", 1)
	arrived, _ := HoldBack(t, h.p, "acquire") // so only the message can grant it
	OK(t, h.holder.Release())
	Receive(t, published)
	close(gate)
	select {
	case r := <-waiter:
		OK(t, r.Err)
		OK(t, r.Lock.Release())
	case <-arrived:
		t.Fatal("the waiter missed its message, and asked again")
	}
}

func TestAMessageForAnAskThatWasRepeatedIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	// Clearing a legacy lock makes the waiter ask a second time at once.
	h.s.Do("SET", "job", longAgo)
	published, deliver := h.holdMessages(t)
	arrived, proceed := HoldBack(t, h.p, "reap")
	waiter := AcquireLater(ctx, h.c, "job", lualock.WithLegacyTakeover())
	Receive(t, arrived)
	OK(t, h.rival.Revoke(ctx, "job", longAgo))
	Receive(t, published)
	h.s.Do("SET", "job", longAgo) // as if the grant had expired
	arrived, second := HoldBack(t, h.p, "acquire")
	proceed()
	Receive(t, arrived)
	h.s.Do("SET", "job", "rival", "PX", 600_000)
	second()
	AwaitWaiters(t, h.rival, "job", 1)
	h.lateMessage(t, waiter, deliver)
}

// The server may have handed the lock off at any time since the refresh, long before the message arrives.
func TestAHandOffsLeaseCountsFromTheRefresh(t *testing.T) {
	h := newHandOff(t)
	var lastAsked atomic.Pointer[time.Time]
	h.p.OnCommand(func(cmd []string) redistest.Action {
		switch now := time.Now(); Verb(cmd) {
		case "acquire":
			lastAsked.Store(&now)
		case "extend":
			return redistest.Reply("-LOADING so that the first lease stays\r\n")
		}
		return redistest.Forward
	})
	waiter := Enqueue(ctx, t, h.c, "job", lualock.WithTTL(5*time.Second))
	OK(t, h.holder.Release())
	if trusted := Granted(t, waiter).ValidUntil().Sub(*lastAsked.Load()); trusted > 4500*time.Millisecond {
		t.Fatalf("a lease of 5s, less its margin, is trusted for %v after the refresh", trusted)
	}
}

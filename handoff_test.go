package lualock_test

// The races of a hand-off, each forced.

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// handOff is a holder, and a subscribed client behind a proxy that is to wait for it.
type handOff struct {
	s      *redistest.Server
	p      *redistest.Proxy
	c      *lualock.Client
	rival  *lualock.Client
	holder *lualock.Lock
}

func newHandOff(t *testing.T) handOff {
	h := handOff{s: server(t)}
	h.c, h.p = proxied(t, h.s, lualock.WithCommandTimeout(patience))
	h.rival = open(t, h.s.URL())
	h.holder = acquire(t, h.rival, "warm-up")
	waiter := enqueue(ctx, t, h.c, "warm-up")
	awaitSubscribers(t, h.s, 1)
	ok(t, h.holder.Release())
	ok(t, granted(t, waiter).Release())
	h.holder = acquire(t, h.rival, "job")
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
	waiter := enqueue(ctx, t, h.c, "job", lualock.WithTTL(time.Hour))
	ok(t, h.holder.Release())
	l := granted(t, waiter)
	if trusted, left := l.ValidUntil(), pttl(h.s, "job"); time.Until(trusted) > left {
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
		waiter := enqueue(ctx, t, h.c, "job", lualock.WithTTL(time.Hour), opt)
		once(h.p, "extend", redistest.Reply("-NOPERM no renewal may stand in for the confirmation\r\n"))
		ok(t, h.holder.Release())
		h.holder = granted(t, waiter)
		if trusted := time.Until(h.holder.ValidUntil()); trusted < 50*time.Minute {
			t.Fatalf("the first lease is trusted for %v", trusted)
		}
	}
}

func TestACancelThatRacesWithAHandOffPassesTheLockOn(t *testing.T) {
	h := newHandOff(t)
	request, cancel := context.WithCancel(ctx)
	first := enqueue(request, t, h.c, "job", lualock.WithLabel("first"), lualock.WithMinHold(time.Hour))
	second := enqueue(ctx, t, h.rival, "job", lualock.WithLabel("second"))
	leaving, proceed := holdBack(t, h.p, "release")
	cancel()
	is(t, receive(t, first).err, context.Canceled)
	receive(t, leaving)
	ok(t, h.holder.Release())
	equal(t, "the holder", inspect(t, h.rival, "job").Holders[0].Token.Label(), "first")
	proceed()
	ok(t, h.c.Close())
	equal(t, "the holder", inspect(t, h.rival, "job").Holders[0].Token.Label(), "second")
	ok(t, granted(t, second).Release())
	noKeys(t, h.s)
}

func TestALostMessageOnlyDelaysTheWaiter(t *testing.T) {
	h := newHandOff(t)
	h.p.OnReply(func(chunk []byte) bool { return !isMessage(chunk) })
	waiter := enqueue(ctx, t, h.c, "job")
	ok(t, h.holder.Release())
	heldBy(t, h.s, granted(t, waiter))
}

func TestASilentSubscriptionIsReplaced(t *testing.T) {
	h := newHandOff(t)
	waiter := enqueue(ctx, t, h.c, "job")
	once(h.p, "SUBSCRIBE", redistest.MuteAfter)
	redistest.Eventually(t, "a new subscriber", func() bool { return h.p.Accepted() == 3 })
	ok(t, h.holder.Release())
	heldBy(t, h.s, granted(t, waiter))
}

// lateMessage has the waiter's grant expire and a rival take the lock, and then
// delivers the message. The waiter must go back to the server and wait on.
func (h handOff) lateMessage(t *testing.T, waiter <-chan result, deliver func()) {
	t.Helper()
	deliver()
	asked := count(h.p, "acquire")
	redistest.Eventually(t, "the waiter asks again", func() bool {
		if len(waiter) > 0 {
			t.Fatal("the waiter believed a late message")
		}
		return count(h.p, "acquire") >= asked+2
	})
	h.s.Do("DEL", "job")
	heldBy(t, h.s, granted(t, waiter))
}

func (h handOff) takeAfterExpiry(t *testing.T) {
	redistest.Eventually(t, "the grant expires", func() bool { return h.s.Do("SET", "job", "rival", "NX", "PX", 600_000) != nil })
}

func TestAMessageThatArrivesAfterItsGrantExpiredIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	published, deliver := h.holdMessages(t)
	waiter := enqueue(ctx, t, h.c, "job", lualock.WithTTL(400*time.Millisecond))
	// Its next refresh waits, as would one that is slow on the wire.
	_, proceed := holdBack(t, h.p, "acquire")
	ok(t, h.holder.Release())
	receive(t, published)
	h.takeAfterExpiry(t)
	proceed()
	h.lateMessage(t, waiter, deliver)
}

func TestAMessageForAnEarlierRefreshIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	published, deliver := h.holdMessages(t)
	waiter := enqueue(ctx, t, h.c, "job")
	_, proceed := holdBack(t, h.p, "acquire")
	ok(t, h.holder.Release())
	receive(t, published)
	h.s.Do("SET", "job", "rival", "PX", 600_000) // as if the grant had expired
	proceed()
	awaitWaiters(t, h.rival, "job", 1)
	h.lateMessage(t, waiter, deliver)
}

func TestAMessageForARefreshThatWasSentTwiceIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	published, deliver := h.holdMessages(t)
	resent, gate := make(chan struct{}), make(chan struct{})
	var attempts atomic.Int32
	h.p.OnCommand(func(cmd []string) redistest.Action {
		if verb(cmd) == "acquire" {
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
	waiter := acquireLater(ctx, h.c, "job")
	receive(t, resent)
	ok(t, h.holder.Release())
	receive(t, published)
	h.s.Do("SET", "job", "rival", "PX", 600_000) // as if the grant had expired
	close(gate)
	awaitWaiters(t, h.rival, "job", 1)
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
	waiter := acquireLater(ctx, h.c, "job")
	awaitWaiters(t, h.rival, "job", 1)
	arrived, _ := holdBack(t, h.p, "acquire") // so only the message can grant it
	ok(t, h.holder.Release())
	receive(t, published)
	close(gate)
	select {
	case r := <-waiter:
		ok(t, r.err)
		ok(t, r.lock.Release())
	case <-arrived:
		t.Fatal("the waiter missed its message, and asked again")
	}
}

func TestAMessageForAnAskThatWasRepeatedIsNotBelieved(t *testing.T) {
	h := newHandOff(t)
	// Clearing a legacy lock makes the waiter ask a second time at once.
	h.s.Do("SET", "job", longAgo)
	published, deliver := h.holdMessages(t)
	arrived, proceed := holdBack(t, h.p, "reap")
	waiter := acquireLater(ctx, h.c, "job", lualock.WithLegacyTakeover())
	receive(t, arrived)
	ok(t, h.rival.Revoke(ctx, "job", longAgo))
	receive(t, published)
	h.s.Do("SET", "job", longAgo) // as if the grant had expired
	arrived, second := holdBack(t, h.p, "acquire")
	proceed()
	receive(t, arrived)
	h.s.Do("SET", "job", "rival", "PX", 600_000)
	second()
	awaitWaiters(t, h.rival, "job", 1)
	h.lateMessage(t, waiter, deliver)
}

// The server may have handed the lock over at any time since the refresh, long before the message arrives.
func TestAHandOffsLeaseCountsFromTheRefresh(t *testing.T) {
	h := newHandOff(t)
	var lastAsked atomic.Pointer[time.Time]
	h.p.OnCommand(func(cmd []string) redistest.Action {
		switch now := time.Now(); verb(cmd) {
		case "acquire":
			lastAsked.Store(&now)
		case "extend":
			return redistest.Reply("-LOADING so that the first lease stays\r\n")
		}
		return redistest.Forward
	})
	waiter := enqueue(ctx, t, h.c, "job", lualock.WithTTL(5*time.Second))
	ok(t, h.holder.Release())
	if trusted := granted(t, waiter).ValidUntil().Sub(*lastAsked.Load()); trusted > 4500*time.Millisecond {
		t.Fatalf("a lease of 5s, less its margin, is trusted for %v after the refresh", trusted)
	}
}

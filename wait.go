package lualock

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lualock/lualock/internal/clock"
	"github.com/lualock/lualock/internal/protocol"
)

const (
	placeLease   = protocol.PlaceLease
	placeRefresh = time.Second

	// A waiter that cannot expect a hand-off message asks more often.
	foreignHolderPoll = 250 * time.Millisecond // the holder uses another library, whose release sends no message
	minPollInterval   = 50 * time.Millisecond  // the waiter has no place or no subscription

	// The server may have to copy the key's value each time that a waiter asks. If the value has more than
	// largeValue bytes, the waiter pauses pausePerByte for each byte, up to maxLargePause. So a larger value does
	// not mean more work for the server.
	largeValue    = 64 << 10
	pausePerByte  = 100 * time.Nanosecond
	maxLargePause = 30 * time.Second

	// minAskPause is the shortest pause that a short TTL can cause between a waiter's requests.
	minAskPause = 20 * time.Millisecond

	// handOffRenewal is how soon after a hand-off its short lease is renewed to a full one. A hold that ends before
	// then saves that command. But if the server stalls before the renewal, the short lease can run out. So the
	// delay is only just long enough for the quickest holds.
	handOffRenewal = 2 * time.Millisecond
)

// place is what a waiter knows of its place in the queue.
type place struct {
	waiter string
	// refresh is the number of the latest request. A hand-off that names an earlier request is not taken as a
	// grant, since its lease may have expired by now.
	refresh     int
	refreshedAt time.Time        // a hand-off to the latest request cannot be older; zero if we do not know
	verdict     protocol.Verdict // of the latest request; zero if it failed
	stage       protocol.Stage   // of the next request
}

func (p *place) nextRefresh() protocol.Place {
	*p = place{waiter: p.waiter, refresh: p.refresh + 1, stage: p.stage}
	return protocol.Place{Waiter: p.waiter, Refresh: p.refresh, Lease: placeLease}
}

// wait takes the lock if it is free, and otherwise queues for it.
func (cl *claim) wait(ctx context.Context) (grant, error) {
	if cl.terms.isPlain() && !cl.client.contended.isLikelyHeld(cl.name) {
		req := cl.acquireRequest(ctx)
		req.Quick = true
		call := cl.client.store.Acquire(req)
		switch r := send(ctx, cl, &call, protocol.FootprintOf); {
		case r.Err != nil && !cl.mayKeepWaiting(r.Err):
			return grant{}, r.Err
		case r.Answer.Granted:
			if g, err := cl.accept(r); err == nil {
				return g, nil
			}
		case protocol.HeldByAnother(r):
			cl.obstacle = ErrHeld // the next request will say by whom
		}
	}
	return cl.queue(ctx)
}

// queue waits in the client's line until the claim may ask for a place. It then takes a place in the server's
// queue, and refreshes it until the claim gets the lock.
func (cl *claim) queue(ctx context.Context) (grant, error) {
	ticket := cl.client.contended.lines.Join(cl.name, maxPlaces)
	defer ticket.Leave()
	if err := cl.awaitTurn(ctx, ticket); err != nil {
		return grant{}, err
	}
	p := place{waiter: string(cl.token[:uuidLength])}
	// A hand-off can overtake the reply that confirms the place, so listen first.
	listener := cl.client.store.Listen(p.waiter)
	defer listener.Close()
	timer := time.NewTimer(placeRefresh)
	defer timer.Stop()

	for expectsMessage := false; ; {
		g, err := cl.ask(ctx, &p)
		if p.refresh == 1 {
			cl.client.contended.record(cl.name, p.verdict.Queued)
		}
		if expectsMessage && p.verdict.Handed {
			listener.Missed()
		}
		// The error of a wait that has run out also matches the last obstacle. It must not be taken for a new refusal.
		if !cl.mayKeepWaiting(err) || isContextEnd(ctx, err) {
			return g, err
		}
		cl.noteWaiting(ctx, err)
		if cl.state == partial {
			if err := cl.startOver(ctx); err != nil {
				return grant{}, err
			}
		}
		if errors.Is(err, ErrHeld) && !cl.terms.quorum {
			listener.Refused(cl.name, p.verdict.Queued)
		}
		expectsMessage = p.verdict.Queued && listener.Subscribe()
		timer.Reset(cl.pauseAfter(err, p.verdict, expectsMessage, listener.Waiters(), ticket.SetObstacle(err)))
		select {
		case refresh := <-listener.HandOffs:
			// A message with any other number is only a hint to ask again.
			if refresh == p.refresh {
				if g, believed := cl.believeHandOff(p.refreshedAt); believed {
					return g, nil
				}
			}
			if expectsMessage = false; refresh > 0 {
				p.stage = protocol.Called
			}
		case <-timer.C:
		case <-ctx.Done():
			return grant{}, interrupted(ctx, cl.obstacle)
		case <-cl.client.closing:
			return grant{}, ErrClosed
		}
	}
}

// moveToNewToken moves a granted hold to a new token. It is for a grant that was made without the queue, so that
// the token may still have a place there. Suppose that a hold with that token were revoked. A later release could
// hand the lock to the token's place, and the holder's renewals would succeed again. The holder would never learn
// that someone else had the lock in between.
//
// After an error either token may have the hold, and a second call repeats the move.
func (cl *claim) moveToNewToken(ctx context.Context) (grant, error) {
	if cl.oldToken == "" {
		token, err := cl.token.successor()
		if err != nil {
			return grant{}, err
		}
		cl.scope.Cancel()
		cl.oldToken, cl.token, cl.scope = cl.token, token, new(protocol.Scope)
	}
	call := cl.client.store.Resume(protocol.ResumeRequest{Scope: cl.scope, Claimant: cl.claimant(), OldToken: string(cl.oldToken)})
	switch r := send(ctx, cl, &call, protocol.FootprintOf); {
	case r.Err != nil:
		return grant{}, r.Err
	case r.Answer.Granted:
		return cl.accept(r)
	default:
		// The lock may still be handed off to the old token's place, and a delayed attempt may then move that hold
		// to the new token. So both tokens must be withdrawn.
		cl.state = partial
		return grant{}, cl.refused(fmt.Errorf("%w: it lost the lock just after granting it", ErrUnavailable))
	}
}

// mayKeepWaiting reports whether the claim can continue to wait after a request that returned err.
func (cl *claim) mayKeepWaiting(err error) bool { return isObstacle(err) && cl.state != abandoned }

// believeHandOff takes a hand-off to the latest refresh as the grant, which saves a round trip. It reports false if
// the waiter must ask the server instead.
//
// A hand-off's lease is the time that the place had left, or the TTL if that is less. In both cases the lease can
// be counted from when that refresh was sent.
func (cl *claim) believeHandOff(refreshed time.Time) (grant, bool) {
	if refreshed.IsZero() || !cl.terms.mayBelieveHandOff() {
		return grant{}, false
	}
	lease, now := min(placeLease, cl.terms.ttl), time.Now()
	// Half the lease must be left, or the first renewal would come too late.
	if !clock.Before(now, refreshed.Add(lease/2)) {
		return grant{}, false
	}
	return grant{
		sent:       refreshed,
		validUntil: cl.terms.trustUntil(refreshed, lease, time.Time{}),
		renewAt:    now.Add(min(handOffRenewal, lease/20)),
	}, true
}

// pauseAfter returns how long to wait for a hand-off before asking again. waiters counts all the client's waiters
// that ask the server, and rivals counts those that wait for this name.
func (cl *claim) pauseAfter(obstacle error, v protocol.Verdict, expectsMessage bool, waiters, rivals int) time.Duration {
	if !errors.Is(obstacle, ErrHeld) {
		return pollInterval(waiters)
	}
	pause := placeRefresh
	if !expectsMessage {
		pause = pollInterval(waiters)
	} else if _, _, ours := Token(v.Holder.Token).parse(); !ours {
		pause = foreignHolderPoll
	}
	if v.Queued {
		// A hand-off's lease is no longer than the TTL. If the message is lost, the waiter must ask within that
		// time, or it loses its turn.
		pause = min(pause, max(cl.terms.firstLease()/3, minAskPause))
	}
	if v.BytesRead > largeValue {
		pause = max(pause, min(time.Duration(v.BytesRead)*time.Duration(rivals)*pausePerByte, maxLargePause))
	}
	if v.Holder.Remaining >= 0 && !v.Watched {
		pause = min(pause, v.Holder.Remaining+time.Millisecond)
	}
	return pause
}

// pollInterval returns the pause between polls, with jitter. It grows with the number of the client's waiters, so
// that up to a thousand of them send at most about a thousand commands a second in total.
func pollInterval(waiters int) time.Duration {
	least := min(max(minPollInterval, time.Duration(waiters)*time.Millisecond), placeRefresh)
	return least + rand.N(least/2)
}

package lualock

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/lualock/lualock/internal/pipe"
)

const (
	placeLease   = 5 * time.Second // a waiter that stays silent for this long loses its place
	placeRefresh = time.Second

	foreignPoll = 250 * time.Millisecond // another library's release tells nobody
	blindPoll   = 50 * time.Millisecond  // with no place or no subscription

	// handOffRenewal is when a hand-off's short lease is made a full one.
	// A hold that is over by then saves the command.
	handOffRenewal = 25 * time.Millisecond
)

// place is a waiter's side of its place in the queue.
type place struct {
	channel, id string
	refreshes   int

	// message announces a hand-off to the latest refresh. No two requests share
	// one, or it could announce an older grant that has since expired.
	message   string
	confirmed bool      // that refresh got a place
	sent      time.Time // when it was sent; zero if more than once
}

func (p *place) beginRefresh() {
	p.refreshes++
	p.message, p.confirmed, p.sent = p.id+" "+strconv.Itoa(p.refreshes), false, time.Time{}
}

func (p *place) confirm(call *pipe.Call) {
	p.confirmed = true
	if call.UnsureSince.IsZero() {
		p.sent = call.Sent
	}
}

// wait takes the lock if it is free, and otherwise queues for it.
func (cl *claim) wait(ctx context.Context) (grant, error) {
	if cl.terms.isPlain() && !cl.client.contended.likely(cl.name) {
		call := setCall(cl.name, cl.token, cl.terms.firstLease())
		err := cl.exchange(ctx, call)
		switch {
		case err != nil && !cl.mayGoOn(err):
			return grant{}, err
		case err != nil:
		case call.Reply != nil:
			if g, err := cl.accept(call, 0); err == nil {
				call.Recycle()
				return g, nil
			}
		case call.UnsureSince.IsZero():
			cl.obstacle = ErrHeld // by whom, the script will say
		}
	}
	return cl.queue(ctx)
}

// queue keeps a place until it is the claim's turn.
func (cl *claim) queue(ctx context.Context) (grant, error) {
	inbox, id := cl.client.inbox, string(cl.token[:uuidLength])
	// A message can overtake the reply that confirms the place, so listen first.
	messages := inbox.Listen(id)
	defer inbox.Forget(id)
	timer := time.NewTimer(placeRefresh)
	defer timer.Stop()

	p := &place{channel: inbox.Channel(), id: id}
	for {
		g, err := cl.ask(ctx, p)
		if p.refreshes == 1 {
			cl.client.contended.record(cl.name, p.confirmed)
		}
		if !cl.mayGoOn(err) {
			return g, err
		}
		if cl.partial {
			if err := cl.startOver(ctx); err != nil {
				return grant{}, err
			}
		}
		timer.Reset(cl.nextLook(err, p.confirmed))
		select {
		case message := <-messages:
			// Any other message is only a hint to ask again.
			if message == p.message {
				if g, believed := cl.believeHandOff(p.sent); believed {
					return g, nil
				}
			}
		case <-timer.C:
		case <-ctx.Done():
			return grant{}, interrupted(ctx, cl.obstacle)
		case <-cl.client.closing:
			return grant{}, ErrClosed
		}
	}
}

// mayGoOn reports whether to wait on after an attempt that returned err.
func (cl *claim) mayGoOn(err error) bool { return isObstacle(err) && cl.unfinished == nil }

// believeHandOff takes the message that names the latest refresh as the grant,
// which saves a round trip. The lock was handed over after that refresh was
// sent, for what its place had left or for the TTL, whichever is less.
func (cl *claim) believeHandOff(refreshed time.Time) (grant, bool) {
	if refreshed.IsZero() || !cl.terms.mayBelieveHandOff() {
		return grant{}, false
	}
	lease, now := min(placeLease, cl.terms.ttl), time.Now()
	// Half the lease must be left, or the first renewal would come too late.
	if now.Sub(refreshed) > lease/2 {
		return grant{}, false
	}
	return grant{
		sent:       refreshed,
		validUntil: cl.terms.trustUntil(refreshed, lease, time.Time{}),
		renewAt:    now.Add(min(handOffRenewal, lease/20)),
	}, true
}

// nextLook is how long to wait for a message before asking again.
func (cl *claim) nextLook(obstacle error, queued bool) time.Duration {
	var held *HeldError
	if !errors.As(obstacle, &held) {
		return cl.pollInterval()
	}
	pause := placeRefresh
	if _, _, ours := held.Holder.Token.parse(); !ours {
		pause = foreignPoll
	}
	if !queued || !cl.client.inbox.Subscribe() {
		pause = cl.pollInterval()
	}
	if held.Holder.Remaining >= 0 {
		pause = min(pause, held.Holder.Remaining+time.Millisecond)
	}
	return pause
}

// pollInterval grows with the client's waiters, so that up to a thousand of
// them send about a thousand commands a second between them.
func (cl *claim) pollInterval() time.Duration {
	least := min(max(blindPoll, time.Duration(cl.client.inbox.Listeners())*time.Millisecond), placeRefresh)
	return least + rand.N(least/2)
}

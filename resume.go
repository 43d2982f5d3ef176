package lualock

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lualock/lualock/internal/fifo"
	"github.com/lualock/lualock/internal/protocol"
)

// Resume takes over the hold that token has, under a new token and with its own
// TTL, shorter or not. Of two callers with one token, one wins and the other
// gets [ErrLost], as does a token that holds nothing.
//
// It inherits no options. [WithMinHold] and [WithMaxHold] count from this call's grant.
// With [WithFence] it gets a new, higher fence. A shared hold stays shared under its
// limit; to insist on that limit, pass [WithShared] or [WithSemaphore]. A fence or a
// minimum hold for a share is [ErrInvalid].
//
// It gives an unreachable server one command timeout. With [WithMaxWait] it keeps
// trying for that long instead. But once the server has moved the hold, that lasts only for
// the new TTL: if the reply is lost and the outage is longer, the error is ErrLost.
//
// A call that fails leaves the hold to the old token, which can be resumed again. If the
// hold may have moved, the call gives it back, in the background if the server is slow.
// After [ErrClosed] the old token holds, unless the error also matches [ErrUnavailable].
// docs/guarantees.md gives the limits.
func (c *Client) Resume(ctx context.Context, name string, token Token, opts ...Option) (*Lock, error) {
	t, err := c.defaults.with(opts)
	switch {
	case err != nil:
	case t.takeover:
		err = invalid("Resume cannot take over a legacy lock")
	default:
		err = checkHold(name, token)
	}
	if err != nil {
		return nil, failed("resume", name, err)
	}
	key := string(token) + name
	cl, err := c.newClaim("resume", name, t)
	if err != nil {
		if _, found := c.unsettled.Load(key); found {
			err = fmt.Errorf("%w: %w", err, errEarlierResume)
		}
		return nil, err
	}
	cl.detached = &protocol.Detached{Token: string(token), Lease: t.ttl}
	r := &resumption{claim: cl, key: key, ticket: c.resuming.Join(key, 1)}
	wait, stop := t.boundWait(ctx)
	defer stop()
	g, err := r.run(wait)
	l, err := r.conclude(ctx, g, err)
	if err != nil {
		return nil, r.fail(ctx, err)
	}
	c.unsettled.Delete(key)
	r.ticket.Leave()
	return l, nil
}

// resumption is one call of Resume. The caller's goroutine owns it, and after a failure the one that restores the hold.
type resumption struct {
	claim
	key string // stands for the detached hold
	// ticket keeps the client's later calls for this hold waiting until this one has it or has given it
	// back. A caller that tries again would otherwise find the hold with its own first call, and report a loss.
	ticket *fifo.Ticket
	split  bool // the latest request won a part of a quorum at most, and a rival has another part
}

// run asks for the hold. It asks again under the same token, so that it finds a move whose reply was lost.
func (r *resumption) run(ctx context.Context) (grant, error) {
	c := r.client
	if err := r.takeTurn(ctx); err != nil {
		return grant{}, err
	}
	if err := r.settleEarlierCalls(ctx); err != nil {
		return grant{}, err
	}
	for {
		began := time.Now()
		g, err := r.move(ctx)
		// A quorum's request can fail long before the command timeout, so the call uses the rest of it.
		hasTime := r.terms.maxWait > 0 || r.terms.quorum && time.Since(r.start) < c.timeout
		if !isOutage(ctx, err) || !hasTime {
			return g, err
		}
		r.noteWaiting(ctx, err)
		pause := pollInterval(1)
		if r.split {
			// One racer wins only if it gets a whole round ahead of the others.
			pause = rand.N(min(4*time.Since(began)+minPollInterval, c.timeout/2) + 1)
			if err := r.undoSplit(ctx); err != nil {
				return grant{}, err
			}
		}
		c.pause(ctx, pause) // if it is cut short, the next move reports why
	}
}

// retryIfWaiting calls try once or, if the caller has set a wait, until it gets past an outage.
func (r *resumption) retryIfWaiting(ctx context.Context, try func() error) error {
	if r.terms.maxWait > 0 {
		return r.client.retryThroughOutage(ctx, try)
	}
	return try()
}

func (r *resumption) move(ctx context.Context) (grant, error) {
	call := r.client.store.Resume(protocol.ResumeRequest{
		Scope: r.scope, Claimant: r.claimant(), OldToken: r.detached.Token, OnlyExclusive: r.terms.minHold > 0,
	})
	repeated := r.state != untouched
	// The function also sees the result of an abandoned request, before the hold is given back.
	result := send(ctx, &r.claim, &call, func(result protocol.Result[protocol.Verdict]) protocol.Footprint {
		r.inDoubt = r.inDoubt || result.InDoubt()
		if (repeated || r.inDoubt) && time.Until(result.Answer.OldExpiry) <= r.terms.firstLease()+time.Millisecond {
			result.Answer.OldExpiry = time.Time{} // it may be the end of our own lease, from an earlier attempt
		}
		*r.detached = r.detached.After(result)
		return protocol.FootprintOf(result)
	})
	r.split = result.Answer.Holder.Token != ""
	switch {
	case result.Err != nil:
		return grant{}, result.Err
	case result.Answer.Granted:
		return r.accept(result)
	case result.Answer.Mismatch:
		return grant{}, invalid("the token's hold has another limit, or is shared and so cannot have a fence or a minimum hold")
	default:
		return grant{}, errNotOwner
	}
}

// undoSplit gives back the part of a quorum that the call has won. Unlike an acquire,
// it cannot go on until that is confirmed: it would take its own first token for a rival.
func (r *resumption) undoSplit(ctx context.Context) error {
	if err := r.retryIfWaiting(ctx, func() error { return r.withdrawAndWait(ctx) }); err != nil {
		return err
	}
	return r.takeNewToken()
}

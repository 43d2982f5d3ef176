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

// resumption is the state of one call of Resume. The caller's goroutine owns it. After a failure it passes to the
// goroutine that restores the hold.
type resumption struct {
	claim
	key string // identifies the detached hold in Client.resuming and Client.unsettled
	// ticket makes the client's later calls for this hold wait, until this call has the hold or has given it back. Otherwise a
	// caller that tries again could find the hold under the token of its own first call, and report a loss.
	ticket *fifo.Ticket
	split  bool // in the latest request, a rival had the hold on some of a quorum's servers
}

// run asks for the hold. It repeats the request with the same token, so that it finds the hold if an earlier move
// succeeded and only the reply was lost.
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
		// A request to a quorum can fail long before the command timeout. So on a quorum the call tries again until
		// that timeout is used up.
		hasTime := r.terms.maxWait > 0 || r.terms.quorum && time.Since(r.start) < c.timeout
		if !isOutage(ctx, err) || !hasTime {
			return g, err
		}
		r.noteWaiting(ctx, err)
		pause := pollInterval(1)
		if r.split {
			// Racing calls split the vote again unless one is a whole round trip ahead of the others. So the random
			// pause can be several times as long as the request took.
			pause = rand.N(min(4*time.Since(began)+minPollInterval, c.timeout/2) + 1)
			if err := r.undoSplit(ctx); err != nil {
				return grant{}, err
			}
		}
		c.pause(ctx, pause) // if it is cut short, the next move reports why
	}
}

// retryIfWaiting calls try once. If the caller has set a maximum wait, it repeats try for as long as an outage lasts.
func (r *resumption) retryIfWaiting(ctx context.Context, try func() error) error {
	if r.terms.maxWait > 0 {
		return r.client.retryThroughOutage(ctx, try)
	}
	return try()
}

// move sends one request that moves the hold from the detached token to the claim's token.
func (r *resumption) move(ctx context.Context) (grant, error) {
	call := r.client.store.Resume(protocol.ResumeRequest{
		Scope: r.scope, Claimant: r.claimant(), OldToken: r.detached.Token, OnlyExclusive: r.terms.minHold > 0,
	})
	repeated := r.state != untouched
	// send also calls this function with the late result of an abandoned request, before the hold is given back.
	// send does not update inDoubt in that case, so the function does it.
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

// undoSplit gives the hold back on the servers of a quorum where this call has won it, and takes a new token.
// Unlike an acquire, a resume cannot continue until that is confirmed. The next request would take the call's own
// first token for a rival.
func (r *resumption) undoSplit(ctx context.Context) error {
	if err := r.retryIfWaiting(ctx, func() error { return r.withdrawAndWait(ctx) }); err != nil {
		return err
	}
	return r.takeNewToken()
}

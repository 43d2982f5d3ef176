package lualock

import (
	"context"
	"errors"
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
// trying for that long instead.
//
// A call that fails leaves the hold to the old token, which can be resumed again. If the
// hold may have moved, the call gives it back, in the background if the server is slow.
// After [ErrClosed] that is done, unless the error also matches [ErrUnavailable].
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
	cl, err := c.newClaim("resume", name, t)
	if err != nil {
		return nil, err
	}
	cl.detached = &protocol.Detached{Token: string(token), Lease: t.firstLease()}
	r := &resumption{claim: cl, ticket: c.resuming.Join(string(token)+name, 1)}
	wait, stop := t.boundWait(ctx)
	defer stop()
	g, err := r.run(wait)
	l, err := r.conclude(ctx, g, err)
	if err != nil {
		return nil, r.fail(ctx, err)
	}
	r.ticket.Leave()
	return l, nil
}

// resumption is one call of Resume. The caller's goroutine owns it, and after a failure the one that restores the hold.
type resumption struct {
	claim
	// ticket keeps the client's later calls for this hold waiting until this one has it or has given it
	// back. A caller that tries again would otherwise find the hold with its own first call, and report a loss.
	ticket *fifo.Ticket
	// inDoubt is true if we do not know what an attempt did. It may yet run, even after the hold was given back.
	inDoubt bool
}

var errEarlierResume = fmt.Errorf("%w: an earlier Resume of this token still waits for its answer", ErrUnavailable)

// run asks for the hold. It asks again under the same token, so that it finds a move whose reply was lost.
func (r *resumption) run(ctx context.Context) (grant, error) {
	c, mayWait := r.client, r.terms.maxWait > 0
	if err := r.takeTurn(ctx); err != nil {
		return grant{}, err
	}
	for {
		began := time.Now()
		g, err := r.move(ctx)
		// On a quorum, racing calls can split the vote, and that is worth one command timeout in any case.
		split := r.terms.quorum && r.state == partial
		if !isOutage(ctx, err) || !mayWait && (!split || time.Since(r.start) >= c.timeout) {
			return g, err
		}
		r.waitBehind(ctx, err)
		pause := pollInterval(1)
		if split {
			// One racer wins only if it gets a whole round ahead of the others.
			pause = rand.N(min(4*time.Since(began)+blindPoll, c.timeout/2) + 1)
			if err := r.undoSplit(ctx); err != nil {
				return grant{}, err
			}
		}
		c.pause(ctx, pause) // if it is cut short, the next move reports why
	}
}

func (r *resumption) takeTurn(ctx context.Context) error {
	if r.ticket.Turn == nil {
		return nil
	}
	var timeout <-chan time.Time
	if r.terms.maxWait <= 0 {
		timeout = time.After(r.client.timeout)
	}
	select {
	case <-r.ticket.Turn:
		return nil
	case <-timeout:
		return errEarlierResume
	case <-ctx.Done():
		return interrupted(ctx, errEarlierResume)
	case <-r.client.closing:
		return fmt.Errorf("%w: %w", ErrClosed, errEarlierResume) // the earlier call may have the hold
	}
}

func (r *resumption) move(ctx context.Context) (grant, error) {
	call := r.client.store.Resume(protocol.ResumeRequest{
		Scope: r.scope, Claimant: r.claimant(), OldToken: r.detached.Token, OnlyExclusive: r.terms.minHold > 0,
	})
	result := send(ctx, &r.claim, &call, func(result protocol.Result[protocol.Verdict]) protocol.Footprint {
		// This also sees the result of an abandoned request, before the hold is given back.
		*r.detached = r.detached.After(result)
		r.inDoubt = r.inDoubt || result.InDoubt()
		return protocol.FootprintOf(result)
	})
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
func (r *resumption) undoSplit(ctx context.Context) (err error) {
	if r.terms.maxWait > 0 {
		err = r.client.persist(ctx, func() error { return r.giveBack(ctx) })
	} else {
		err = r.giveBack(ctx)
	}
	if err != nil {
		return err
	}
	return r.takeNewToken()
}

// fail restores the hold after err, and returns what Resume does.
func (r *resumption) fail(ctx context.Context, err error) error {
	restored := make(chan bool, 1)
	go func() {
		defer r.client.busy.Done()
		defer r.ticket.Leave()
		restored <- r.restore(ctx) && !r.inDoubt
	}()
	switch {
	case errors.Is(err, ErrUnavailable): // it tells of the doubt already, and the answer may be long in coming
	case errors.Is(err, ErrClosed):
		if !<-restored { // Close ends this wait, within one command timeout
			return fmt.Errorf("%w: %w: it has not confirmed that the old token still holds", err, ErrUnavailable)
		}
	default:
		// The caller may pass the token to another process at once, which should find the hold.
		select {
		case <-restored:
		case <-time.After(r.client.timeout / 10):
		}
	}
	return err
}

// restore leaves the hold to the old token, and reports whether it is sure of that. It keeps
// trying through an outage for as long as the new token can have the hold, or until Close cuts it off.
func (r *resumption) restore(ctx context.Context) bool {
	if r.stopAsking() == untouched {
		return true
	}
	for expiry := time.Now().Add(r.terms.firstLease()); ; time.Sleep(pollInterval(1)) {
		result := r.withdrawals(nil)[0].Do()
		if !errors.Is(result.Err, ErrUnavailable) || time.Now().After(expiry) {
			r.warnOfStranding(ctx, result.Err)
			return result.Err == nil && result.Answer
		}
	}
}

package lualock

import (
	"context"
	"errors"
	"fmt"

	"github.com/lualock/lualock/internal/protocol"
)

// Acquire waits its turn for the lock and takes it. Waiters are served in the
// order in which they reached the server, across processes. Past 1,024
// for one name, a client's waiters first line up in the client. ctx and
// [WithMaxWait] bound the wait, not the hold. It rides out outages and overload
// for as long as it may wait.
//
// A wait that runs out matches [context.DeadlineExceeded], and [ErrHeld] or
// [ErrUnavailable], whichever it last met. A cancelled one matches
// [context.Canceled]. A permanent fault fails at once. After any error the
// caller holds nothing: a grant that it may have missed is released in the
// background, or else expires.
//
// Holds are not re-entrant. If ctx comes from a hold that stands in the way, the
// call waits like any other, but logs a warning, and its error names the cause.
func (c *Client) Acquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	cl, err := c.newAcquireClaim(name, opts)
	if err != nil {
		return nil, err
	}
	if cl.terms.maxWait == 0 {
		g, err := cl.ask(ctx, nil)
		return cl.finish(ctx, g, asExpiredWait(ctx, err))
	}
	wait, stop := cl.terms.boundWait(ctx)
	defer stop()
	g, err := cl.wait(wait)
	return cl.finish(ctx, g, err)
}

// TryAcquire takes the lock if it is free, and otherwise returns a [*HeldError].
// It never waits for a holder or jumps the queue, and gives an unreachable server
// one command timeout. Under overload it may fail with [ErrUnavailable] without being
// sent. After any error the caller holds nothing, as with [Client.Acquire].
func (c *Client) TryAcquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	cl, err := c.newAcquireClaim(name, opts)
	if err != nil {
		return nil, err
	}
	wait, stop := cl.terms.boundWait(ctx)
	defer stop()
	g, err := cl.ask(wait, nil)
	return cl.finish(ctx, g, err)
}

// newAcquireClaim checks the arguments of an Acquire or a TryAcquire, and returns its claim.
func (c *Client) newAcquireClaim(name string, opts []Option) (claim, error) {
	if err := checkName(name); err != nil {
		return claim{}, failed("acquire", name, err)
	}
	t, err := c.defaults.with(opts)
	if err != nil {
		return claim{}, failed("acquire", name, err)
	}
	return c.newClaim("acquire", name, t)
}

// asExpiredWait is for a call whose maximum wait is 0. If err is one that the call could have waited out, the
// result also matches context.DeadlineExceeded, like the error of any other wait that has run out.
func asExpiredWait(ctx context.Context, err error) error {
	if isObstacle(err) && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return err
}

// isObstacle reports whether err is a reason to wait: the lock is held, or the server is unavailable.
func isObstacle(err error) bool {
	return errors.Is(err, ErrHeld) || errors.Is(err, ErrUnavailable)
}

// ask sends acquire requests until the server grants the lock or names a holder. If the lock is held and p is not
// nil, the request also takes or refreshes the place p in the queue.
func (cl *claim) ask(ctx context.Context, p *place) (grant, error) {
	if cl.oldToken != "" {
		return cl.moveToNewToken(ctx)
	}
	for sweeps := firstSweeps; ; {
		req := cl.acquireRequest(ctx)
		if p != nil {
			req.Place, req.Stage = p.nextRefresh(), p.stage
		}
		before := cl.state
		call := cl.client.store.Acquire(req)
		r := send(ctx, cl, &call, protocol.FootprintOf)
		if p != nil && r.Err == nil {
			p.verdict, p.refreshedAt, p.stage = r.Answer, protocol.RefreshedAt(r), protocol.Waiting
		}
		switch {
		case r.Err != nil:
			return grant{}, r.Err
		case p != nil && protocol.KeptPlace(r, before != untouched):
			return cl.moveToNewToken(ctx)
		case r.Answer.Granted:
			return cl.accept(r)
		case r.Answer.AskAgain:
			cl.sweep(sweeps)
			sweeps = maxSweeps
			continue
		}
		holder := publicHolder(r.Answer.Holder)
		if cleared, err := cl.clearLegacy(ctx, holder); err != nil {
			return grant{}, err
		} else if !cleared {
			cl.behindOwnHold = cl.isBehindOwnHold(ctx, holder.Token)
			return grant{}, cl.refused(cl.heldError(holder, r.Answer.Kind))
		}
	}
}

func (cl *claim) heldError(holder Holder, found protocol.Kind) *HeldError {
	err := &HeldError{Name: cl.name, Holder: holder}
	if found.Shared && cl.terms.shared {
		err.found, err.asked = found, cl.terms.kind()
	}
	return err
}

func (cl *claim) acquireRequest(ctx context.Context) protocol.AcquireRequest {
	deadline, _ := ctx.Deadline()
	return protocol.AcquireRequest{Scope: cl.scope, Claimant: cl.claimant(), WantedBy: deadline}
}

// One script call clears only 100 dead waiters from a queue. With a round trip for each hundred, a long queue would
// stall for many seconds. So ask sends firstSweeps calls at once, and maxSweeps at a time if that was not enough.
const firstSweeps, maxSweeps = 16, 256

// sweep sends n requests whose only effect is to clear dead waiters from the queue, and to hand the lock to a live
// one. It does not wait for their answers. They are sent before the claim's next request, and the answer to that
// one shows whether more are needed.
func (cl *claim) sweep(n int) {
	// A release serves the queue even if its token holds nothing, and no holder or waiter can have this token.
	call := cl.client.store.Withdraw(protocol.WithdrawRequest{Scope: cl.scope.Child(), Name: cl.name, Token: "lualock:nobody"})
	for range n {
		call.Start(func(protocol.Result[bool]) {})
	}
}

package lualock

import (
	"context"
	"errors"
	"fmt"

	"github.com/lualock/lualock/internal/protocol"
)

// Acquire waits its turn for the lock and takes it. Waiters are served in the
// order in which they reached the server, across processes. ctx and
// [WithMaxWait] bound the wait, not the hold. It rides out outages for as long
// as it may wait.
//
// A wait that runs out matches [context.DeadlineExceeded], and [ErrHeld] or
// [ErrUnavailable], whichever it last met. A cancelled one matches
// [context.Canceled]. A permanent fault fails at once. After any error the
// caller holds nothing: a grant that it may have missed is released in the
// background, or else expires.
func (c *Client) Acquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	t, err := c.termsFor(name, opts)
	if err != nil {
		return nil, err
	}
	return c.acquire(ctx, name, t)
}

// TryAcquire takes the lock if it is free, and otherwise returns a [*HeldError].
// It never waits for a holder or jumps the queue, and gives an unreachable server
// one command timeout. After any error the caller holds nothing, as with [Client.Acquire].
func (c *Client) TryAcquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	t, err := c.termsFor(name, opts)
	if err != nil {
		return nil, err
	}
	cl, err := c.newClaim("acquire", name, t)
	if err != nil {
		return nil, err
	}
	wait, stop := t.boundWait(ctx)
	defer stop()
	g, err := cl.ask(wait, nil)
	return cl.finish(ctx, g, err)
}

func (c *Client) termsFor(name string, opts []Option) (*terms, error) {
	if err := checkName(name); err != nil {
		return nil, failed("acquire", name, err)
	}
	t, err := c.defaults.with(opts)
	return t, failed("acquire", name, err)
}

func (c *Client) acquire(ctx context.Context, name string, t *terms) (*Lock, error) {
	cl, err := c.newClaim("acquire", name, t)
	if err != nil {
		return nil, err
	}
	if t.maxWait == 0 {
		g, err := cl.ask(ctx, nil)
		if isObstacle(err) && ctx.Err() == nil {
			err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
		return cl.finish(ctx, g, err)
	}
	wait, stop := t.boundWait(ctx)
	defer stop()
	g, err := cl.wait(wait)
	return cl.finish(ctx, g, err)
}

// isObstacle reports whether waiting may get past err.
func isObstacle(err error) bool {
	return errors.Is(err, ErrHeld) || errors.Is(err, ErrUnavailable)
}

// ask asks for the lock until the server grants it or names a holder. If the lock
// is held, it also takes or refreshes the place p in the queue, unless p is nil.
func (cl *claim) ask(ctx context.Context, p *place) (grant, error) {
	if cl.oldToken != "" {
		return cl.moveToNewToken(ctx)
	}
	for {
		req := protocol.AcquireRequest{Scope: cl.scope, Claimant: cl.claimant()}
		if p != nil {
			req.Place = p.nextRefresh()
		}
		before := cl.state
		call := cl.client.store.Acquire(req)
		r := send(ctx, cl, &call, protocol.FootprintOf)
		switch {
		case r.Err != nil:
			return grant{}, r.Err
		case p != nil && protocol.KeptPlace(r, before != untouched):
			return cl.moveToNewToken(ctx)
		case r.Answer.Granted:
			return cl.accept(r)
		}
		holder := publicHolder(r.Answer.Holder)
		if cleared, err := cl.clearLegacy(ctx, holder); err != nil {
			return grant{}, err
		} else if cleared || r.Answer.AskAgain {
			continue
		}
		if p != nil {
			p.queued, p.refreshedAt = r.Answer.Queued, protocol.RefreshedAt(r)
		}
		return grant{}, cl.refused(&HeldError{Name: cl.name, Holder: holder})
	}
}

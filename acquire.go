package lualock

import (
	"context"
	"errors"
	"fmt"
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
	return c.take(ctx, "acquire", name, t, (*claim).acquire)
}

// TryAcquire takes the lock if it is free, and otherwise returns a [*HeldError].
// It never waits for a holder or jumps the queue, and gives an unreachable server
// one command timeout. After any error the caller holds nothing, as with [Client.Acquire].
func (c *Client) TryAcquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	t, err := c.termsFor(name, opts)
	if err != nil {
		return nil, err
	}
	return c.take(ctx, "acquire", name, t, (*claim).try)
}

func (c *Client) termsFor(name string, opts []Option) (*terms, error) {
	if err := checkName(name); err != nil {
		return nil, failed("acquire", name, err)
	}
	t, err := c.defaults.with(opts)
	return t, failed("acquire", name, err)
}

// take makes a claim, has pursue win it, and turns it into a Lock or cleans up after it.
func (c *Client) take(ctx context.Context, verb, name string, t *terms, pursue func(*claim, context.Context) (grant, error)) (*Lock, error) {
	cl, err := c.newClaim(name, t)
	if err != nil {
		return nil, failed(verb, name, err)
	}
	wait, stop := t.boundWait(ctx)
	defer stop()
	g, err := pursue(cl, wait)
	if err == nil {
		var l *Lock
		if l, err = c.hold(ctx, cl, g); err == nil {
			return l, nil
		}
	}
	err = failed(verb, name, err)
	c.report.emit(ctx, Event{Kind: EventAcquire, Name: name, Token: cl.token, Start: cl.start, Err: err})
	cl.withdraw(ctx)
	return nil, err
}

func (cl *claim) acquire(ctx context.Context) (grant, error) {
	if cl.terms.maxWait != 0 {
		return cl.wait(ctx)
	}
	g, err := cl.try(ctx)
	if isObstacle(err) && ctx.Err() == nil {
		err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	}
	return g, err
}

// isObstacle reports whether waiting may get past err.
func isObstacle(err error) bool {
	return errors.Is(err, ErrHeld) || errors.Is(err, ErrUnavailable)
}

func (cl *claim) try(ctx context.Context) (grant, error) { return cl.ask(ctx, nil) }

// ask runs acquire.lua, which takes or refreshes the place p unless that is nil.
func (cl *claim) ask(ctx context.Context, p *place) (grant, error) {
	for {
		if p != nil {
			p.beginRefresh()
		}
		call := acquireCall(cl.name, cl.token, cl.terms, p)
		if err := cl.exchange(ctx, call); err != nil {
			return grant{}, err
		}
		v, err := parseVerdict(call.Reply)
		if err != nil {
			return grant{}, err
		}
		if v.granted {
			return cl.accept(call, v.fence)
		}
		cl.mayHold = cl.mayHold || v.queued
		if cleared, err := cl.clearLegacy(ctx, v.holder); err != nil {
			return grant{}, err
		} else if cleared || v.askAgain {
			continue
		}
		if v.queued {
			p.confirm(call)
		}
		return grant{}, cl.refused(&HeldError{Name: cl.name, Holder: v.holder})
	}
}

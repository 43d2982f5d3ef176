package lualock

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Acquire waits for the lock and takes it. ctx and [WithMaxWait] bound the
// wait, not the hold. It rides out outages for as long as it may wait.
//
// A wait that runs out matches [context.DeadlineExceeded], and [ErrHeld] or
// [ErrUnavailable], whichever it last met. A cancelled one matches
// [context.Canceled]. A permanent fault fails at once. After any error the
// caller holds nothing: a grant that it may have missed is released in the
// background, or else expires.
func (c *Client) Acquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	return c.take(ctx, "acquire", name, opts, (*claim).acquire)
}

// TryAcquire takes the lock if it is free, and otherwise returns a [*HeldError].
// It never waits for a holder, and gives an unreachable server one command
// timeout. After any error the caller holds nothing, as with [Client.Acquire].
func (c *Client) TryAcquire(ctx context.Context, name string, opts ...Option) (*Lock, error) {
	return c.take(ctx, "acquire", name, opts, (*claim).try)
}

// Do is [Client.Acquire] followed by [Lock.Run]: it calls fn while it holds the
// lock, and releases it afterwards. If the lock is not acquired, fn is not called.
func (c *Client) Do(ctx context.Context, name string, fn func(context.Context, *Lock) error, opts ...Option) error {
	l, err := c.Acquire(ctx, name, opts...)
	if err != nil {
		return err
	}
	return l.Run(ctx, fn)
}

// take makes a claim, has pursue win it, and turns it into a Lock or cleans up after it.
func (c *Client) take(ctx context.Context, verb, name string, opts []Option, pursue func(*claim, context.Context) (grant, error)) (*Lock, error) {
	cl, err := c.newClaim(name, opts)
	if err != nil {
		return nil, failed(verb, name, err)
	}
	g, err := pursue(cl, ctx)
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
	switch cl.terms.maxWait {
	case 0:
		g, err := cl.try(ctx)
		if isObstacle(err) && ctx.Err() == nil {
			err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
		}
		return g, err
	case unset:
		return cl.wait(ctx)
	default:
		ctx, cancel := context.WithDeadline(ctx, cl.start.Add(cl.terms.maxWait))
		defer cancel()
		return cl.wait(ctx)
	}
}

// isObstacle reports whether waiting may get past err.
func isObstacle(err error) bool {
	return errors.Is(err, ErrHeld) || errors.Is(err, ErrUnavailable)
}

// try runs acquire.lua once.
func (cl *claim) try(ctx context.Context) (grant, error) {
	call := acquireCall(cl.name, cl.token, cl.terms.ttl)
	if err := cl.exchange(ctx, call); err != nil {
		return grant{}, err
	}
	v, err := parseVerdict(call.Reply)
	switch {
	case err != nil:
		return grant{}, err
	case v.granted:
		return cl.accept(call.Sent)
	default:
		return grant{}, cl.refused(&HeldError{Name: cl.name, Holder: v.holder})
	}
}

const pollInterval = 50 * time.Millisecond

func (cl *claim) wait(ctx context.Context) (grant, error) {
	call := setCall(cl.name, cl.token, cl.terms.ttl)
	err := cl.exchange(ctx, call)
	if err == nil && call.Reply != nil {
		if g, err := cl.accept(call.Sent); err == nil {
			return g, nil
		}
	}
	for err == nil || isObstacle(err) && ctx.Err() == nil {
		if err != nil {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
			case <-cl.client.closing:
			}
		}
		var g grant
		if g, err = cl.try(ctx); err == nil {
			return g, nil
		}
	}
	return grant{}, err
}

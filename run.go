package lualock

import (
	"context"
	"errors"
)

// Do is [Client.Acquire] followed by [Lock.Run]: it calls fn while it holds the
// lock, and releases it afterwards. If the lock is not acquired, fn is not called.
func (c *Client) Do(ctx context.Context, name string, fn func(context.Context, *Lock) error, opts ...Option) error {
	l, err := c.Acquire(ctx, name, opts...)
	if err != nil {
		return err
	}
	return l.Run(ctx, fn)
}

// Run calls fn and then releases the lock, after a panic too. fn's context ends
// with ctx or with the hold, and has that one's cause; the lock is kept until
// fn returns. If the lock's context has ended already, fn is not called, and
// Run returns the cause. Like [Lock.Context], fn's context reads the clock: for
// this hold, and for those whose contexts ctx is derived from.
//
// Run returns fn's error unchanged, joined with [ErrLost] if the lock was lost
// meanwhile. A release that fails otherwise goes to the log and the observer,
// since the work is done and the key will expire.
func (l *Lock) Run(ctx context.Context, fn func(context.Context, *Lock) error) error {
	return runHolding(ctx, []*Lock{l}, l.Release, func(ctx context.Context) error { return fn(ctx, l) })
}

func runHolding(ctx context.Context, locks []*Lock, release func() error, fn func(context.Context) error) (err error) {
	work := newHoldContext(ctx, locks)
	defer work.cancel(ErrReleased)
	defer func() {
		if releaseErr := release(); errors.Is(releaseErr, ErrLost) {
			err = errors.Join(err, releaseErr)
		}
	}()
	for _, l := range locks {
		if cause := l.follow(work.cancel); errors.Is(cause, ErrLost) {
			return nil // the release reports it
		} else if cause != nil {
			return cause
		}
	}
	return fn(work)
}

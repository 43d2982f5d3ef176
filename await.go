package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// stopReason returns why the caller must send no more requests, or nil if it may go on.
// obstacle is what its previous request met, if anything.
func (c *Client) stopReason(ctx context.Context, obstacle error) error {
	switch {
	case c.isClosing():
		return ErrClosed
	case ctx.Err() != nil:
		return interrupted(ctx, obstacle)
	default:
		return nil
	}
}

// request makes one call that leaves nothing to clean up, and waits for its
// result unless ctx ends or the client closes first.
func request[A any](ctx context.Context, c *Client, prepare func(*protocol.Scope) protocol.Call[A]) protocol.Result[A] {
	if err := c.stopReason(ctx, nil); err != nil {
		return protocol.Result[A]{Err: err}
	}
	scope := new(protocol.Scope)
	call := prepare(scope)
	result, _ := await(ctx, c.closing, scope, &call, nil)
	return result
}

// await sends a call that was made in scope, and waits for its result.
//
// If ctx ends or closing is closed first, await cancels the scope and returns a
// result whose Err says why. An attempt may be on its way all the same, so it also
// returns late, which waits for the real result.
func await[A any](ctx context.Context, closing <-chan struct{}, scope *protocol.Scope, call *protocol.Call[A], obstacle error) (result protocol.Result[A], late func() protocol.Result[A]) {
	if result, late = call.DoUntil(ctx, closing); late == nil {
		return result, nil
	}
	scope.Cancel()
	if !errors.Is(result.Err, ErrClosed) {
		result.Err = interrupted(ctx, cmp.Or(scope.Outage(), obstacle))
	}
	return result, late
}

// interrupted is the error for a ctx that has ended. If time ran out, it also
// says what the time was spent on: obstacle, or else a server that had not answered.
func interrupted(ctx context.Context, obstacle error) error {
	err := ctx.Err()
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		// The cause may be another lock's ErrLost or ErrReleased. Only its text is
		// kept, so that the caller does not take it for news of this lock.
		err = fmt.Errorf("%w: %s", err, cause.Error())
	}
	if !timedOut {
		return err
	}
	return fmt.Errorf("%w: %w", err, cmp.Or(obstacle, errNoAnswer))
}

var errNoAnswer = fmt.Errorf("%w: no answer yet", ErrUnavailable)

// isOutage reports whether err is a fault that may pass, and not the end of ctx.
func isOutage(ctx context.Context, err error) bool {
	return errors.Is(err, ErrUnavailable) && !errors.Is(err, ctx.Err())
}

// retryThroughOutage calls try until it gets past an outage, or the caller must stop.
func (c *Client) retryThroughOutage(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !isOutage(ctx, err) {
			return err
		}
		c.pause(ctx, pollInterval(1))
		if err := c.stopReason(ctx, err); err != nil {
			return err
		}
	}
}

// pause waits for d, unless ctx ends or the client closes first.
func (c *Client) pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	case <-c.closing:
	}
}

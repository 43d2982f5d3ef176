package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// stopReason returns why the caller must send no more requests, or nil if it may continue. obstacle is the error of
// the caller's previous request, or nil.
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

// request makes one call that needs no clean-up if it fails. It waits for the result, unless ctx ends or the client
// closes first.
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
// If ctx ends or closing is closed first, await cancels the scope and returns a result whose Err says why. An
// attempt may already be on its way to the server, so await then also returns late, a function that waits for the
// real result. Otherwise late is nil.
func await[A any](
	ctx context.Context, closing <-chan struct{}, scope *protocol.Scope, call *protocol.Call[A], obstacle error,
) (result protocol.Result[A], late func() protocol.Result[A]) {
	if result, late = call.DoUntil(ctx, closing); late == nil {
		return result, nil
	}
	scope.Cancel()
	if !errors.Is(result.Err, ErrClosed) {
		result.Err = interrupted(ctx, cmp.Or(scope.Outage(), obstacle))
	}
	return result, late
}

// interrupted returns the error for a ctx that has ended. If ctx timed out, the error also says what the call was
// waiting for: obstacle or, if that is nil, an answer from the server.
func interrupted(ctx context.Context, obstacle error) error {
	err := ctx.Err()
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		// The cause may be another lock's ErrLost or ErrReleased. We keep only its text, so that errors.Is does not
		// tell the caller that this lock was lost or released.
		err = fmt.Errorf("%w: %s", err, cause.Error())
	}
	if !timedOut {
		return err
	}
	return fmt.Errorf("%w: %w", err, cmp.Or(obstacle, errNoAnswer))
}

var errNoAnswer = fmt.Errorf("%w: no answer yet", ErrUnavailable)

// isOutage reports whether err means that the server is unavailable and the caller still has time to try again.
func isOutage(ctx context.Context, err error) bool {
	return errors.Is(err, ErrUnavailable) && !isContextEnd(ctx, err)
}

// isContextEnd reports whether ctx has ended and err says so. Such an error can also match ErrHeld or
// ErrUnavailable, because interrupted adds the last obstacle to it.
func isContextEnd(ctx context.Context, err error) bool {
	return err != nil && errors.Is(err, ctx.Err())
}

// retryThroughOutage calls try until its result is not an outage, or until ctx ends or the client closes.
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

package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lualock/lualock/internal/pipe"
)

// start sends the call. Its outcome may be read once the channel is closed,
// which takes at most one command timeout.
func (c *Client) start(call *pipe.Call) <-chan struct{} {
	done := make(chan struct{})
	call.Done = func() { close(done) }
	c.servers.Send(call)
	return done
}

// exchange sends the call and waits for its outcome, unless ctx ends or the
// client closes first. The call may be read only if it returns nil.
func (c *Client) exchange(ctx context.Context, call *pipe.Call) error {
	if c.isClosing() {
		return ErrClosed
	}
	if ctx.Err() != nil {
		return interrupted(ctx, nil)
	}
	if err := await(ctx, call, c.start(call), c.closing, nil); err != nil {
		return err
	}
	return call.Err
}

// await returns nil once done is closed. It abandons the call if ctx ends or
// closing is closed first. obstacle is what an earlier call met, if anything.
func await(ctx context.Context, call *pipe.Call, done, closing <-chan struct{}, obstacle error) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		call.Abandon()
		return interrupted(ctx, cmp.Or(outage(call), obstacle))
	case <-closing:
		call.Abandon()
		return ErrClosed
	}
}

// outage is why an unfinished call has had no answer, or nil if nothing has failed.
func outage(call *pipe.Call) error {
	if fault := call.LastFault(); fault != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, fault)
	}
	return nil
}

// interrupted is the error for a ctx that has ended. If time ran out, it also
// says what the time was spent on: obstacle, or else a server that had not answered.
func interrupted(ctx context.Context, obstacle error) error {
	err := ctx.Err()
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if cause := context.Cause(ctx); !errors.Is(err, cause) {
		// As text only: the cause may be another lock's ErrLost or ErrReleased.
		err = fmt.Errorf("%w: %s", err, cause.Error())
	}
	switch {
	case !timedOut:
		return err
	case obstacle == nil:
		return fmt.Errorf("%w: %w: no answer yet", err, ErrUnavailable)
	default:
		return fmt.Errorf("%w: %w", err, obstacle)
	}
}

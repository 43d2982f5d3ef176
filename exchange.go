package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/lualock/lualock/internal/pipe"
)

// outcome tells the one goroutine that waits for a call that it has ended.
// Outcomes are reused, which saves four of a short hold's allocations.
type outcome struct {
	ready  chan struct{}
	signal func()
	// pool is the client's. A global one would carry channels in and out of
	// the bubbles of testing/synctest.
	pool *sync.Pool
}

// wait takes at most one command timeout. The call may be read afterwards.
func (o *outcome) wait() {
	<-o.ready
	o.pool.Put(o)
}

func (c *Client) start(call *pipe.Call) *outcome {
	o, reused := c.outcomes.Get().(*outcome)
	if !reused {
		ready := make(chan struct{}, 1)
		o = &outcome{ready, func() { ready <- struct{}{} }, &c.outcomes}
	}
	call.Done, call.Direct = o.signal, true
	c.servers.Send(call)
	return o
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

// await is o.wait, unless ctx ends or closing is closed first. It then abandons
// the call, and o can still be waited for. obstacle is what an earlier call met, if anything.
func await(ctx context.Context, call *pipe.Call, o *outcome, closing <-chan struct{}, obstacle error) error {
	select {
	case <-o.ready:
		o.pool.Put(o)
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

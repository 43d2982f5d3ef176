//go:build unix

package faultrun

import (
	"context"
	"time"
)

// A watch checks that a context ends when the holds behind it do. One goroutine owns it.
//
// The worker can be paused or starved between any two lines here. So each check reads the clock before or after its
// question, in such a way that a delay cannot make the library look wrong.
type watch struct {
	ctx       context.Context
	err       func() error    // the question that the holder asks: ctx.Err or Lock.Err
	done      <-chan struct{} // taken at the start, as by a goroutine that blocks on it
	caller    context.Context // ctx may also end with this one
	witnesses []*witness
}

func newWatch(ctx, caller context.Context, witnesses ...*witness) watch {
	return watch{ctx, ctx.Err, ctx.Done(), caller, witnesses}
}

// look asks the library whether the work may go on, and checks the answer.
//
// If the context is alive now, it was also alive when we read the clock just before. We read ValidUntil afterwards,
// and it cannot be earlier than that clock reading, because a hold that ends early gets the time of its end.
func (w watch) look() (alive bool) {
	before := time.Now()
	alive = w.err() == nil
	anyEnded := false
	for _, witness := range w.witnesses {
		validUntil := witness.look()
		if alive && validUntil.Before(before) {
			witness.Outlived = instantOf(before)
			witness.write()
		}
		anyEnded = anyEnded || !validUntil.After(time.Now())
	}
	if !alive && !anyEnded && w.caller.Err() == nil {
		w.fail("the context ended while every hold went on")
	}
	return alive
}

// awaitDone blocks on the context's channel, which must close soon. It asks the
// library nothing meanwhile, since a question could be what closes the channel.
// It counts short pauses, so time in which the worker did not run is not counted.
func (w watch) awaitDone() {
	const pause, pauses = 20 * ms, 250
	for range pauses {
		if w.sleep(pause) {
			return
		}
	}
	w.fail("the context's Done channel stayed open after the hold had ended")
}

// sleep reports whether the context's channel closed meanwhile.
func (w watch) sleep(d time.Duration) (done bool) {
	select {
	case <-w.done:
		return true
	case <-time.After(d):
		return false
	}
}

func (w watch) fail(text string) {
	first := w.witnesses[0]
	first.journal.fail(first.From, "%s: %+v", text, first.hold)
}

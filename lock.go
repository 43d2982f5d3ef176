package lualock

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/internal/schedule"
)

// Lock is one hold, from its grant until it is released or lost. It is safe for
// concurrent use. A Lock that is neither is renewed for as long as its client lives.
type Lock struct {
	client     *Client
	name       string
	token      Token
	terms      *terms
	values     context.Context // the acquire's context, kept only for its values
	granted    time.Time       // when we learnt of the grant, so no earlier than it
	holdEnd    time.Time       // of the maximum hold, or zero
	fence      int64
	stragglers *pipe.Call           // see claim
	task       schedule.Task[*Lock] // owned by client.leases

	// letGo is held throughout Release, so that a second call waits for the
	// first. It guards the next two fields, and is taken before mu.
	letGo    sync.Mutex
	answered bool
	answer   error

	// over is set, under mu, when the hold ends. From then on nothing is sent
	// for the token but its release.
	over atomic.Bool

	mu         sync.Mutex // guards the rest; never held while waiting
	validUntil time.Time
	renewAt    time.Time
	renewal    *pipe.Call                // the one in flight, if any
	fault      error                     // why the last renewal failed, if it did
	ending     error                     // why the hold is over
	cause      error                     // why the context has ended, which Close does earlier
	ctx        context.Context           // made on demand: most short holds never ask
	followers  []context.CancelCauseFunc // of the contexts that end with the hold
}

// hold turns a granted claim into a Lock, unless the client is closing.
func (c *Client) hold(ctx context.Context, cl *claim, g grant) (*Lock, error) {
	l := &Lock{
		client: c, name: cl.name, token: cl.token, terms: cl.terms, values: ctx,
		granted: time.Now(), holdEnd: cl.terms.holdEnd(g.sent), fence: g.fence, stragglers: cl.stragglers,
		validUntil: g.validUntil, renewAt: g.renewAt,
	}
	l.task.Value = l
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.isClosing() {
		return nil, ErrClosed
	}
	l.emit(EventAcquire, cl.start, nil)
	l.schedule()
	return l, nil
}

// Name returns the lock's name, which is its key.
func (l *Lock) Name() string { return l.name }

// Token returns the value that marks this hold in Redis.
func (l *Lock) Token() Token { return l.token }

// Fence returns the hold's fence. ok is false unless it was taken [WithFence].
func (l *Lock) Fence() (fence int64, ok bool) { return l.fence, l.terms.fence }

// Context returns a context that ends when the work under the lock must stop.
// Its [context.Cause] then matches [ErrLost], [ErrReleased] or [ErrClosed]. It
// has the values of the acquire's context, and not its deadline or cancellation.
func (l *Lock) Context() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stillHeld()
	if l.ctx == nil {
		var cancel context.CancelCauseFunc
		l.ctx, cancel = context.WithCancelCause(context.WithoutCancel(l.values))
		l.addFollower(cancel)
	}
	return l.ctx
}

// follow has another context end together with the lock's, and returns the cause if it has.
func (l *Lock) follow(cancel context.CancelCauseFunc) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stillHeld()
	l.addFollower(cancel)
	return l.cause
}

func (l *Lock) addFollower(cancel context.CancelCauseFunc) {
	if l.cause != nil {
		cancel(l.cause)
	} else {
		l.followers = append(l.followers, cancel)
	}
}

// ValidUntil returns when the hold will be given up unless a renewal is
// confirmed first. Once the hold has ended, it is not in the future.
func (l *Lock) ValidUntil() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.validUntil
}

// Release ends the hold and frees the lock. It takes no context, so that a
// cancelled request cannot strand its lock, and tries for one command timeout.
//
// Renewal stops whatever happens, so after [ErrUnavailable] the key expires by
// itself. [ErrLost] means that the hold had ended earlier, and that the work may
// have overlapped with another holder's. A second call repeats the first one's answer.
func (l *Lock) Release() error { return l.releaseOnce(l.terms.minHold) }

func (l *Lock) releaseOnce(minHold time.Duration) error {
	l.letGo.Lock()
	defer l.letGo.Unlock()
	if !l.answered {
		l.answer, l.answered = l.release(minHold), true
	}
	return l.answer
}

func (l *Lock) release(minHold time.Duration) error {
	l.mu.Lock()
	held := l.stillHeld()
	validUntil := l.validUntil
	if held {
		l.end(ErrReleased)
	}
	ending := l.ending
	l.mu.Unlock()

	var keepUntil time.Time
	if minHold > 0 {
		keepUntil = l.granted.Add(minHold)
	}
	// A lock that we gave up on may still be ours on the server.
	call := releaseCall(l.name, l.token, keepUntil)
	l.client.start(call).wait()
	defer call.Recycle()
	if !held {
		return ending
	}
	defer l.client.busy.Done()

	err := ownerReply(call)
	if errors.Is(err, ErrLost) && !call.UnsureSince.IsZero() && call.UnsureSince.Before(validUntil) {
		err = nil // the attempt whose reply was lost has freed it
	}
	err = failed("release", l.name, err)
	switch {
	case err == nil:
		l.emit(EventRelease, l.granted, nil)
	case errors.Is(err, ErrLost):
		l.reportLoss(err)
	default:
		l.emit(EventRelease, l.granted, err)
		l.client.report.warn(l.values, "a lock was not released, and is left to expire", err)
	}
	return err
}

// end stops renewal and the deadline for good. l.mu must be held.
func (l *Lock) end(why error) {
	l.over.Store(true)
	if l.stragglers != nil {
		l.stragglers.Abandon()
	}
	l.ending = why
	if now := time.Now(); now.Before(l.validUntil) {
		l.validUntil = now
	}
	l.endContext(why)
	l.client.leases.Remove(&l.task)
}

// endContext keeps the first cause. l.mu must be held.
func (l *Lock) endContext(cause error) {
	if l.cause == nil {
		l.cause = cause
		for _, cancel := range l.followers {
			cancel(cause)
		}
		l.followers = nil
	}
}

// interrupt asks the holder to stop, and leaves the lease as it is.
func (l *Lock) interrupt(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endContext(cause)
}

func (l *Lock) emit(kind EventKind, start time.Time, err error) {
	l.client.report.emit(l.values, Event{Kind: kind, Name: l.name, Token: l.token, Start: start, Err: err})
}

package lualock

import (
	"context"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/schedule"
)

// Lock is one hold, from its grant until it is released or lost. It is safe for
// concurrent use. A Lock that is neither is renewed for as long as its client lives.
type Lock struct {
	client  *Client
	name    string
	token   Token
	terms   *terms
	group   *Group          // or nil
	values  context.Context // the acquire's context, kept only for its values
	granted time.Time       // when we learnt of the grant; the server made it no later
	holdEnd time.Time       // when the maximum hold is reached, or zero
	minHold time.Duration   // counted from granted; AcquireAll may change it before it returns
	fence   int64
	scope   *protocol.Scope      // of every request under this token, except its release
	task    schedule.Task[*Lock] // owned by client.leases

	oldToken Token // see claim.oldToken; it is nearly always empty

	// The first Release runs in releaseOnce. Later ones wait for it, and repeat its answer.
	releaseOnce sync.Once
	releaseErr  error

	mu     sync.Mutex // guards the rest; never held while waiting, and unlocked only by Lock.unlock
	state  lockState
	ending error // why the state is no longer held

	validUntil time.Time
	renewAt    time.Time
	renewing   bool  // a renewal is under way
	fault      error // why the last renewal failed, if it did

	// cause is why the lock's context ended. Close ends the context while the lock is still held, so cause can be
	// set while ending is still nil.
	cause     error
	ctx       *holdContext              // made on demand, since most short holds never ask for it
	followers []context.CancelCauseFunc // these cancel the contexts that end with the hold
}

// hold turns a granted claim into a Lock, unless the client is closing.
func (c *Client) hold(ctx context.Context, cl *claim, g grant) (*Lock, error) {
	l := &Lock{
		client: c, name: cl.name, token: cl.token, terms: cl.terms, group: cl.group, values: ctx,
		granted: time.Now(), holdEnd: cl.terms.holdEnd(g.sent), minHold: cl.terms.minHold, fence: g.fence, scope: cl.scope,
		validUntil: g.validUntil, renewAt: g.renewAt, oldToken: cl.oldToken,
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

// ValidUntil returns when the hold will be given up unless a renewal is
// confirmed first. Once the hold has ended, it is not in the future.
func (l *Lock) ValidUntil() time.Time {
	l.mu.Lock()
	defer l.unlock()
	l.checkDeadline()
	return l.validUntil
}

func (l *Lock) emit(kind EventKind, start time.Time, err error) {
	l.client.report.emit(l.values, Event{Kind: kind, Name: l.name, Token: l.token, Start: start, Err: err})
}

func (l *Lock) warn(message string, err error) { l.client.warn(l.values, l.group, message, err) }

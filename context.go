package lualock

import "context"

// holdContext is a context that ends with one or more holds.
//
// A timer ends a hold at its deadline. But after a pause of the process, the holder's
// goroutine can run before that timer does. So Err and Done read the clock themselves.
type holdContext struct {
	context.Context
	cancel    context.CancelCauseFunc
	locks     []*Lock
	enclosing *holdContext // the nearest one that this is derived from, or nil
}

// holdKey finds the nearest holdContext among a context's values.
type holdKey struct{}

// newHoldContext derives a context from parent. The caller must arrange for it to be cancelled when a hold ends, as
// Lock.follow does.
func newHoldContext(parent context.Context, locks []*Lock) *holdContext {
	c := &holdContext{locks: locks}
	c.Context, c.cancel = context.WithCancelCause(parent)
	if parent.Done() != nil { // otherwise nothing above can end it
		c.enclosing, _ = parent.Value(holdKey{}).(*holdContext)
	}
	return c
}

// holdsOf returns the holds, ended or not, whose contexts ctx is derived from.
func holdsOf(ctx context.Context) (locks []*Lock) {
	for {
		c, found := ctx.Value(holdKey{}).(*holdContext)
		if !found {
			return locks
		}
		locks, ctx = append(locks, c.locks...), c.Context
	}
}

func (c *holdContext) Err() error {
	c.check()
	return c.Context.Err()
}

func (c *holdContext) Done() <-chan struct{} {
	c.check()
	return c.Context.Done()
}

func (c *holdContext) Value(key any) any {
	if key == (holdKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// check cancels the context if one of its holds is over. Another goroutine may have ended that hold and not yet
// cancelled this context, so check does not rely on that goroutine.
func (c *holdContext) check() {
	for _, l := range c.locks {
		if cause := l.Err(); cause != nil {
			c.cancel(cause)
			return
		}
	}
	// If the enclosing context ends, the cancellation reaches this one in the usual way. It does not if the user
	// has put context.WithoutCancel between them, which is why we do not cancel it here.
	if c.enclosing != nil {
		c.enclosing.check()
	}
}

// Err returns nil while the hold can be trusted, and then the cause of [Lock.Context]. It
// reads the clock and sends nothing, so it is right at once after a pause of the process.
// Call it just before a write that the lock protects.
func (l *Lock) Err() error {
	l.mu.Lock()
	defer l.unlock()
	l.checkDeadline()
	return l.cause
}

// Context returns a context that ends when the work under the lock must stop.
// Its [context.Cause] then matches [ErrLost], [ErrReleased] or [ErrClosed]. It
// has the values of the acquire's context, and not its deadline or cancellation.
//
// Its Err and Done read the clock, as [Lock.Err] does. A context that is derived
// from it does not, and after a pause of the process can end a moment later.
func (l *Lock) Context() context.Context {
	l.mu.Lock()
	defer l.unlock()
	l.checkDeadline()
	if l.ctx == nil {
		l.ctx = newHoldContext(context.WithoutCancel(l.values), []*Lock{l})
		l.followers = append(l.followers, l.ctx.cancel)
	}
	return l.ctx
}

// follow arranges for cancel to be called when the lock's context ends. If that context has ended already, follow
// also returns the cause.
func (l *Lock) follow(cancel context.CancelCauseFunc) error {
	l.mu.Lock()
	defer l.unlock()
	l.checkDeadline()
	l.followers = append(l.followers, cancel)
	return l.cause
}

// interrupt ends the lock's context, which asks the holder to stop. The lock stays held, and is still renewed.
func (l *Lock) interrupt(cause error) {
	l.mu.Lock()
	defer l.unlock()
	l.endContext(cause)
}

// endContext records why the lock's context ends, unless it has a cause already. l.mu must be held. The contexts
// are cancelled later, by unlock.
func (l *Lock) endContext(cause error) {
	if l.cause == nil {
		l.cause = cause
	}
}

// unlock unlocks l.mu. If the lock's context has a cause, it then cancels the followers. The order matters:
// cancelling a context calls Done on its parent, which may check this same lock and so needs l.mu.
func (l *Lock) unlock() {
	cause, followers := l.cause, l.followers
	if cause == nil {
		l.mu.Unlock()
		return
	}
	l.followers = nil
	l.mu.Unlock()
	for _, cancel := range followers {
		cancel(cause)
	}
}

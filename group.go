package lualock

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxGroupSize = 1000

// Group is several locks that were acquired together. It is safe for concurrent use.
type Group struct {
	locks []*Lock // sorted by name; fixed once AcquireAll has returned
	ctx   *holdContext
}

// AcquireAll waits for up to 1,000 locks, and holds all of them or none. It
// takes them in sorted order, so callers cannot deadlock, and counts a repeated
// name once. The options apply to each lock, and [WithMaxWait] to the whole wait.
//
// It fails as [Client.Acquire] does, and with [ErrLost] if it loses one lock
// while it waits for another. It then releases what it had, minimum hold or not.
func (c *Client) AcquireAll(ctx context.Context, names []string, opts ...Option) (*Group, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	t, err := c.defaults.with(opts)
	if err == nil {
		err = checkNames(names)
	}
	if err != nil {
		return nil, failed("acquire", strings.Join(names[:min(len(names), 3)], ", "), err)
	}

	g := &Group{ctx: newHoldContext(context.WithoutCancel(ctx), nil)}
	wait, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	defer context.AfterFunc(g.ctx, stopWaiting)()
	wait, stopTimer := t.boundWait(wait)
	defer stopTimer()

	for _, name := range names {
		var l *Lock
		if l, err = c.acquire(wait, name, t); err != nil {
			break
		}
		g.locks = append(g.locks, l)
		_ = l.follow(g.ctx.cancel)
	}
	g.ctx.locks = g.locks
	if cause := context.Cause(g.Context()); cause != nil {
		err = cause
	}
	if err != nil {
		g.rollBack(c.timeout / 10)
		return nil, err
	}
	return g, nil
}

func checkNames(names []string) error {
	if len(names) == 0 || len(names) > maxGroupSize {
		return invalid("a group must have 1 to %d names, not %d", maxGroupSize, len(names))
	}
	for _, name := range names {
		if err := checkName(name); err != nil {
			return err
		}
	}
	return nil
}

// rollBack releases the members and logs any failure. After maxWait it goes on in
// the background, so that an outage does not hold up a caller whose wait is over.
func (g *Group) rollBack(maxWait time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = g.each(func(l *Lock) error { return l.releaseKeeping(0) })
	}()
	select {
	case <-done:
	case <-time.After(maxWait):
	}
}

// Lock returns the member with that name, or nil if there is none.
func (g *Group) Lock(name string) *Lock {
	i, found := slices.BinarySearchFunc(g.locks, name, func(l *Lock, name string) int { return strings.Compare(l.name, name) })
	if !found {
		return nil
	}
	return g.locks[i]
}

// Context returns a context that ends when any member's does, with that cause.
// The other members stay held until they are released. Like [Lock.Context], it reads the clock.
func (g *Group) Context() context.Context {
	g.ctx.check()
	return g.ctx
}

// Run is [Lock.Run] for the whole group.
func (g *Group) Run(ctx context.Context, fn func(context.Context, *Group) error) error {
	return runHolding(ctx, g.locks, g.Release, func(ctx context.Context) error { return fn(ctx, g) })
}

// Release releases every member at once, whatever becomes of the others, and
// joins their errors. See [Lock.Release].
func (g *Group) Release() error { return g.each((*Lock).Release) }

func (g *Group) each(f func(*Lock) error) error {
	errs := make([]error, len(g.locks))
	var wg sync.WaitGroup
	for i, l := range g.locks {
		wg.Add(1)
		go func() {
			defer wg.Done()
			errs[i] = f(l)
		}()
	}
	wg.Wait()
	return errors.Join(errs...)
}

package lualock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Group is several locks that were acquired together. It is safe for concurrent use.
// The log has each kind of warning once for a group. Observers get every member's events.
type Group struct {
	locks []*Lock // sorted by name; fixed once AcquireAll has returned
	ctx   *holdContext

	warned sync.Map // the messages that have been logged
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

// Release releases every member at once, whatever becomes of the others. Its error
// wraps all of theirs, and spells out the first three, losses first. See [Lock.Release].
func (g *Group) Release() error {
	var losses, others []error
	for _, err := range inParallel(g.locks, (*Lock).Release) {
		if errors.Is(err, ErrLost) {
			losses = append(losses, err)
		} else if err != nil {
			others = append(others, err)
		}
	}
	if errs := slices.Concat(losses, others); len(errs) > 0 {
		return &groupError{errs}
	}
	return nil
}

// groupError wraps the errors of all members. Its text shows only the first three, so that it stays short.
type groupError struct{ errs []error }

func (e *groupError) Error() string {
	shown := e.errs[:min(len(e.errs), 3)]
	text := errors.Join(shown...).Error()
	if more := len(e.errs) - len(shown); more > 0 {
		text += fmt.Sprintf("\nlualock: and %d more of the group's locks", more)
	}
	return text
}

func (e *groupError) Unwrap() []error { return e.errs }

// warn logs a warning about one lock. g is the lock's group, or nil. A fault that hits one member of a group
// usually hits them all, so a group logs each message only once.
func (c *Client) warn(ctx context.Context, g *Group, message string, err error) {
	if g != nil {
		if _, repeated := g.warned.LoadOrStore(message, true); repeated {
			return
		}
	}
	c.report.warn(ctx, message, err)
}

// inParallel calls f for all items at once, so that their requests share round trips.
func inParallel[T any](items []T, f func(T) error) []error {
	errs := make([]error, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		wg.Add(1)
		go func() {
			defer wg.Done()
			errs[i] = f(item)
		}()
	}
	wg.Wait()
	return errs
}

package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxGroupSize = 1000
	// batchGrowth is how much larger a batch is than one that met no busy name. A batch
	// that does meet one is wasted from there on, so this also bounds the waste for each name.
	batchGrowth = 4
)

// AcquireAll waits for up to 1,000 locks, and holds all of them or none. It counts a
// repeated name once. The options apply to each lock, and [WithMaxWait] to the whole wait.
//
// It tries many names at once, so free names take a few round trips. It waits for busy ones
// in sorted order, each in its queue. Meanwhile it holds the names that sort earlier and none
// that sort later, so callers cannot deadlock.
//
// Just before it returns, the server confirms every member and renews its lease. A minimum
// hold counts from then. A maximum hold counts from each member's own grant, so the wait
// for later names uses it up, and it cuts the minimum short if it ends first.
//
// It fails as [Client.Acquire] does, and with [ErrLost] if it loses one lock while it
// waits for another. It then releases what it had, minimum hold or not. If time runs out though
// the server answers and no name was busy, the error matches only [context.DeadlineExceeded].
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

	a := assembly{client: c, terms: t, group: g}
	err = a.takeAll(wait, names)
	g.ctx.locks = g.locks
	if err == nil && len(names) > 1 {
		err = a.confirm(wait)
	}
	if err = cmp.Or(context.Cause(g.Context()), err); err != nil {
		a.rollBack(ctx)
		return nil, err
	}
	if t.minHold > 0 {
		for _, l := range g.locks {
			l.minHold += time.Since(l.granted)
		}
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

// assembly is one call of AcquireAll. The caller's goroutine owns it, and after a failure the one that rolls it back.
type assembly struct {
	client *Client
	terms  *terms
	group  *Group       // has the names that are taken so far, which sort before all others
	batch  []*candidate // for the names that come next, in order
	// withdrawnInDoubt has the candidates that were given back while an attempt of theirs could still run.
	withdrawnInDoubt []*candidate

	// These explain a wait that runs out.
	answered time.Time // when the server last answered
	busy     error     // the latest refusal
}

// candidate is a claim for one name, and what its latest request got.
type candidate struct {
	claim
	grant    grant
	err      error
	answered time.Time // zero unless the server granted or refused
}

// takeAll takes the names in batches. The first batch has them all, since most groups are free. After a
// busy name it goes on with one, so a group whose names are all busy costs little more than waiting for each.
func (a *assembly) takeAll(ctx context.Context, names []string) error {
	for size := len(names); len(a.group.locks) < len(names); {
		rest := names[len(a.group.locks):]
		size = min(size, len(rest))
		waited, err := a.takeBatch(ctx, rest[:size])
		if err != nil {
			return err
		}
		if size *= batchGrowth; waited {
			size = 1
		}
	}
	return nil
}

// takeBatch takes the names up to the first that is not free, and then waits for that one.
// It reports whether it had to wait.
func (a *assembly) takeBatch(ctx context.Context, names []string) (waited bool, err error) {
	for _, name := range names {
		cl, err := a.client.newClaim("acquire", name, a.terms)
		if err != nil {
			return false, err
		}
		cl.group = a.group
		a.batch = append(a.batch, &candidate{claim: cl})
	}
	if first := a.batch[0]; len(names) == 1 && a.terms.maxWait != 0 {
		err := a.waitForFirst(ctx) // there is no later name to give back, so a try would save nothing
		return first.waiting, err
	}
	a.tryBatch(ctx)
	for len(a.batch) > 0 {
		first := a.batch[0]
		if first.err == nil {
			first.err = first.checkInTime(first.grant) // it has waited for the slowest of the batch
		}
		if a.terms.maxWait == 0 {
			first.err = asExpiredWait(ctx, first.err)
		} else if first.mayKeepWaiting(first.err) {
			return true, a.waitForFirst(ctx)
		}
		if err := a.finishFirst(ctx); err != nil {
			return false, err
		}
	}
	return false, nil
}

// tryBatch asks for all of the batch at once. As with TryAcquire, nobody gets a place or passes a waiter.
func (a *assembly) tryBatch(ctx context.Context) {
	inParallel(a.batch, func(c *candidate) error {
		if c.grant, c.err = c.ask(hiddenDeadline{ctx}, nil); c.err == nil || errors.Is(c.err, ErrHeld) {
			c.answered = time.Now()
		}
		return nil
	})
	for _, c := range a.batch {
		a.noteAnswer(c)
	}
}

// hiddenDeadline ends with its context, and does not say when that will be. Near a deadline,
// the connection would take a large batch for overload, drop a part of it and blame the server.
type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// waitForFirst queues for the batch's first name, once it has given back all the others.
func (a *assembly) waitForFirst(ctx context.Context) error {
	first := a.batch[0]
	if first.err != nil {
		first.noteWaiting(ctx, first.err)
	}
	if first.err = a.withdrawLaterNames(ctx); first.err == nil {
		if first.grant, first.err = first.queue(ctx); first.err == nil {
			first.answered = time.Now()
		}
		a.noteAnswer(first)
	}
	return a.finishFirst(ctx)
}

// withdrawLaterNames cuts the batch down to its first name. It returns nil only when the server has confirmed
// that: a later name that stayed taken could keep out the very caller whom the first name waits for.
func (a *assembly) withdrawLaterNames(ctx context.Context) error {
	first, later := a.batch[0], a.batch[1:]
	// Past this check no request is abandoned, so none can be overtaken by the one that gives its name back.
	if err := a.client.stopReason(ctx, first.obstacle); err != nil {
		return err
	}
	taken := slices.DeleteFunc(slices.Clone(later), func(c *candidate) bool { return c.state == untouched })
	for _, c := range a.withdrawnInDoubt {
		if c.name == first.name { // or else the group could wait behind its own delayed attempt
			taken = append(taken, c)
		}
	}
	errs := inParallel(taken, func(c *candidate) error {
		return a.client.retryThroughOutage(ctx, func() error { return c.withdrawAndWait(ctx) })
	})
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for _, c := range later {
		a.client.busy.Done()
		if c.inDoubt {
			a.withdrawnInDoubt = append(a.withdrawnInDoubt, c)
		}
	}
	a.batch = a.batch[:1]
	return nil
}

// finishFirst makes the batch's first candidate a member, or else fails with its error.
func (a *assembly) finishFirst(ctx context.Context) error {
	first := a.batch[0]
	l, err := first.conclude(ctx, first.grant, cmp.Or(a.outOfTime(ctx, first.err), first.err))
	if err != nil {
		return err
	}
	a.batch, a.group.locks = a.batch[1:], append(a.group.locks, l)
	_ = l.follow(a.group.ctx.cancel)
	return nil
}

// confirm renews every member in one round. The server can have lost an early one since its latest
// renewal, as it does in a restart. If a round meets an outage it is repeated whole, for the same reason.
func (a *assembly) confirm(ctx context.Context) error {
	round := func() error {
		return cmp.Or(inParallel(a.group.locks, func(l *Lock) error {
			return l.sendExtension(ctx, "confirm", a.terms.firstLease())
		})...)
	}
	err := round()
	if a.terms.maxWait == 0 {
		err = asExpiredWait(ctx, err)
	} else if isOutage(ctx, err) {
		a.client.contended.waiting.Add(1)
		defer a.client.contended.waiting.Add(-1)
		err = a.client.retryThroughOutage(ctx, round)
	}
	return cmp.Or(failed("confirm", a.group.locks[0].name, a.outOfTime(ctx, err)), err)
}

func (a *assembly) noteAnswer(c *candidate) {
	if c.answered.After(a.answered) {
		a.answered = c.answered
	}
	if errors.Is(c.obstacle, ErrHeld) {
		a.busy = fmt.Errorf("%.200q was busy: %w", c.name, c.obstacle)
	}
}

var errGroupTooSlow = errors.New("the server is answering, but the wait was too short for the whole group")

// outOfTime returns a better error than err if that blames a server which has just answered, and otherwise
// nil. A group sends one request after another, so its time often runs out while an answer is on its way.
func (a *assembly) outOfTime(ctx context.Context, err error) error {
	if !errors.Is(err, errNoAnswer) || time.Since(a.answered) > a.client.timeout/3 {
		return nil
	}
	return interrupted(ctx, cmp.Or(a.busy, errGroupTooSlow))
}

// rollBack gives up the members and the batch, and logs any failure. After a short time it
// goes on in the background, so that an outage does not hold up a caller whose wait is over.
func (a *assembly) rollBack(ctx context.Context) {
	var steps []func() error
	for _, l := range a.group.locks {
		l.minHold = 0
		steps = append(steps, l.Release)
	}
	for _, c := range a.batch {
		if c.state == abandoned { // its answer is overdue already
			go c.withdraw(ctx)
		} else {
			steps = append(steps, func() error { c.withdraw(ctx); return nil })
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		inParallel(steps, func(step func() error) error { return step() })
	}()
	select {
	case <-done:
	case <-time.After(a.client.timeout / 10):
	}
}

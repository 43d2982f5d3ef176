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
	// batchGrowth is the factor by which the batch size grows after a batch that met no busy name. When a batch
	// meets a busy name, the requests for all later names are wasted. So this factor also bounds the wasted
	// requests for each name.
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

// assembly is the state of one call of AcquireAll. The caller's goroutine owns it. After a failure it passes to the
// goroutine that rolls it back.
type assembly struct {
	client *Client
	terms  *terms
	group  *Group       // has the names that are taken so far, which sort before all others
	batch  []*candidate // for the names that come next, in order
	// withdrawnInDoubt has the candidates that were withdrawn while one of their attempts was unanswered. Such an
	// attempt can still reach the server, and take the lock.
	withdrawnInDoubt []*candidate

	// If the wait runs out, outOfTime uses these two to say why.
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

// takeAll takes the names in batches. The first batch has all of them, since most groups are free. After a busy
// name, the batch size starts again at one. So a group whose names are all busy costs little more than waiting for
// each name in turn.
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

// takeBatch takes the names up to the first one that is not free, and then waits for that one. It reports whether
// it had to wait.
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
		err := a.waitForFirst(ctx) // with a single name, trying before waiting would save nothing
		return first.waiting, err
	}
	a.tryBatch(ctx)
	for len(a.batch) > 0 {
		first := a.batch[0]
		if first.err == nil {
			first.err = first.checkInTime(first.grant) // the grant has aged while the rest of the batch was answered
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

// tryBatch asks for all the names of the batch at once. As with TryAcquire, the claims take no places in the
// queues, and do not pass other waiters.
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

// hiddenDeadline is a context that ends with its parent, but does not report the parent's deadline. The wire sheds
// requests that it cannot answer before their deadline. Close to the deadline it would shed part of a large batch,
// and the error would wrongly say that the server is overloaded.
type hiddenDeadline struct{ context.Context }

func (hiddenDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

// waitForFirst withdraws the claims for all later names of the batch, and then queues for the first name.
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

// withdrawLaterNames cuts the batch down to its first name. It returns nil only when the server has confirmed the
// withdrawals. If a later name stayed taken, the holder of the first name might be waiting for it, and the two
// callers would deadlock.
func (a *assembly) withdrawLaterNames(ctx context.Context) error {
	first, later := a.batch[0], a.batch[1:]
	// A request is abandoned only when ctx ends or the client closes. So after this check every request has its
	// result, and no withdrawal can overtake one.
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

// finishFirst turns the batch's first candidate into a member of the group, or else returns the candidate's error.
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

// confirm renews every member in one round. The server may have lost an early member since its latest renewal, for
// example in a restart. For the same reason, a round that meets an outage is repeated for all members.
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

// outOfTime returns a better error if err says that the server has not answered, although it answered a moment ago.
// Otherwise it returns nil. A group sends one request after another, so its time often runs out while an answer is
// on its way. That is not the server's fault.
func (a *assembly) outOfTime(ctx context.Context, err error) error {
	if !errors.Is(err, errNoAnswer) || time.Since(a.answered) > a.client.timeout/3 {
		return nil
	}
	return interrupted(ctx, cmp.Or(a.busy, errGroupTooSlow))
}

// rollBack releases the members, withdraws the claims of the batch, and logs any failure. It waits only a short time, and the
// rest continues in the background. Otherwise an outage would delay a caller whose wait is already over.
func (a *assembly) rollBack(ctx context.Context) {
	var steps []func() error
	for _, l := range a.group.locks {
		l.minHold = 0
		steps = append(steps, l.Release)
	}
	for _, c := range a.batch {
		if c.state == abandoned { // the caller has already stopped waiting for this request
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

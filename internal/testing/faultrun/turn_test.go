//go:build unix

package faultrun

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/lualock/lualock"
)

// A turn is one round of a job. Its methods take locks in each of the ways that a user can.
type turn struct {
	*worker
	job    job
	random *rand.Rand
	client *lualock.Client
	ctx    context.Context // ends when the worker stops, or when the job gives up its wait
	asked  instant
}

func (w *worker) takeTurn(ctx context.Context, j job, random *rand.Rand) {
	time.Sleep(between(random, 0, j.rest))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if j.impatient {
		defer time.AfterFunc(between(random, 0, 2*j.work), cancel).Stop()
	}
	t := &turn{worker: w, job: j, random: random, client: w.main, ctx: ctx, asked: now()}
	if j.lone {
		t.client = w.spare
	}
	pick(random, j.ways)(t)
}

func (t *turn) acquire() {
	t.useGrant(t.client.Acquire(t.ctx, t.job.names[0], t.job.options()...))
}

// useGrant takes the results of an acquire.
func (t *turn) useGrant(lock *lualock.Lock, err error) {
	if err != nil {
		t.notGranted(err)
		return
	}
	t.workAndRelease(t.witness(lock))
}

func (t *turn) workAndRelease(w *witness) {
	watch := newWatch(w.lock.Context(), context.Background(), w)
	if t.random.IntN(2) == 0 {
		watch.err = w.lock.Err
	}
	t.work(watch)
	w.stopTrusting()
	_ = w.noteRelease()
	watch.awaitDone()
}

func (t *turn) do() { t.doThen(t.work) }

// doThen calls body under the job's first lock.
func (t *turn) doThen(body func(watch)) {
	var w watch
	err := t.client.Do(t.ctx, t.job.names[0], func(ctx context.Context, lock *lualock.Lock) error {
		w = newWatch(ctx, t.ctx, t.witness(lock))
		body(w)
		w.witnesses[0].stopTrusting()
		return nil
	}, t.job.options()...)
	t.ran(err, w, w.witnesses)
}

// nest takes a second lock inside the first. The inner one has the default TTL,
// so the inner context has to end because of the outer hold.
func (t *turn) nest() {
	t.doThen(func(outer watch) {
		var w watch
		var inner []*witness
		h := hold{Worker: t.Worker, Job: t.job.title + ", inner", Limit: 1, TTL: defaultTTL, Asked: now()}
		err := t.client.Do(outer.ctx, t.job.names[1], func(ctx context.Context, lock *lualock.Lock) error {
			inner = []*witness{t.journal.witness(lock, h)}
			w = newWatch(ctx, t.ctx, outer.witnesses[0], inner[0])
			t.work(w)
			inner[0].stopTrusting()
			return nil
		})
		if inner != nil || outer.look() { // otherwise the end of the outer context has ended the wait
			t.ran(err, w, inner)
		}
	})
}

func (t *turn) acquireGroup() {
	group := t.takeGroup()
	if group == nil {
		return
	}
	w := t.workAsGroup(group.Context(), group)
	t.ran(group.Release(), w, w.witnesses)
}

func (t *turn) runGroup() {
	group := t.takeGroup()
	if group == nil {
		return
	}
	var w watch
	err := group.Run(t.ctx, func(ctx context.Context, _ *lualock.Group) error {
		w = t.workAsGroup(ctx, group)
		return nil
	})
	t.ran(err, w, w.witnesses)
}

// takeGroup returns nil if the wait failed.
func (t *turn) takeGroup() *lualock.Group {
	group, err := t.client.AcquireAll(t.ctx, t.job.names, t.job.options()...)
	if err != nil && !errors.Is(err, lualock.ErrLost) { // it may lose one lock while it waits for the next
		t.notGranted(err)
	}
	return group
}

func (t *turn) workAsGroup(ctx context.Context, group *lualock.Group) watch {
	var witnesses []*witness
	for _, name := range t.job.names {
		witnesses = append(witnesses, t.witness(group.Lock(name)))
	}
	w := newWatch(ctx, t.ctx, witnesses...)
	t.work(w)
	for _, witness := range witnesses {
		witness.stopTrusting()
	}
	return w
}

func (t *turn) witness(lock *lualock.Lock) *witness { return t.journal.witness(lock, t.newHold()) }

func (t *turn) newHold() hold {
	return hold{Worker: t.Worker, Job: t.job.title, Limit: max(1, t.job.limit), TTL: t.job.ttl, Asked: t.asked}
}

// ran checks the error of a call that releases the locks itself, such as Do.
// w is the zero watch if the work was never started.
func (t *turn) ran(err error, w watch, released []*witness) {
	if w.ctx == nil {
		if !errors.Is(err, lualock.ErrLost) { // a hold can be over before its work starts
			t.notGranted(err)
		}
		return
	}
	lost := false
	for _, witness := range released {
		lost = errors.Is(witness.noteRelease(), lualock.ErrLost) || lost
	}
	if errors.Is(err, lualock.ErrLost) != lost {
		t.journal.fail(t.asked, "the job %q got %v, though a lock's own release said lost: %v", t.job.title, err, lost)
	}
	w.awaitDone()
}

// notGranted writes down why a wait ended. One with no deadline must ride out every outage.
func (t *turn) notGranted(err error) {
	switch {
	case !errors.Is(err, context.Canceled) || t.ctx.Err() == nil:
		t.journal.fail(t.asked, "%v", err)
		time.Sleep(50 * ms) // a refusal comes at once, and would fill the journal
	case t.job.impatient:
		t.journal.write(entry{Cancelled: true})
	}
}

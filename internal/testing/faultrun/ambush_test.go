//go:build unix

package faultrun

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/lualock/lualock"
)

const (
	ambushJob   = "ambush"
	ambushLabel = "ambushed" // is in the tokens of the call, so that the proxies know its commands

	busyMember, lastMember = 3, 7
)

// An ambush is an order to a running worker: make one call, on a new client and on names that nobody else uses.
type ambush struct {
	Kind string // of fault
	Seed uint64
	URLs []string // the servers that the worker started with may all have been replaced since

	Group   bool // the call is AcquireAll, and not Resume
	Patient bool // the Resume has WithMaxWait
	Blocked bool // another client holds the group's busyMember

	// The fault starts with the call's Nth command for the name with that index.
	Member int
	Nth    int64

	Close, Cancel, Outage bool
	Revoke                bool // the group's first member is revoked while the group waits
}

func (a ambush) names() (names []string) {
	for i := range lastMember + 1 {
		names = append(names, fmt.Sprintf("ambush %x %d", a.Seed, i))
	}
	return names
}

// An ambushReport is what the worker saw. If the worker could not set the ambush up, Call is zero.
type ambushReport struct {
	ambush
	Worker int
	Call   span
	Sprung instant // 0 if the command never came
	Result result

	// These are for Resume.
	LeaseEnd instant // neither the detached hold nor the lease of a Resume can have expired before this
	Final    result  // of the last Resume: the call itself, or a patient one after it
	Finished instant // when that returned
	Promised instant // the detached hold was to last until then at least
	Expires  instant // when the old token's hold ends, if it was seen after Close

	// These are for AcquireAll.
	KeptRevoked bool            // the group has a token that was revoked before the busy name was free
	KeptLater   bool            // the holder of the busy name could not get a later one
	Later       []lualock.Token // the group had these on a later name when it asked for the busy one again
	Closing     span            // the call of Close
	Left        []lualock.Token // holders and waiters after Close, if the call had failed
	Inspected   bool            // Left is complete
}

// A result is an error as the journal keeps it. It is zero for nil.
type result struct {
	Text                      string
	Closed, Unavailable, Lost bool
}

func resultOf(err error) result {
	if err == nil {
		return result{}
	}
	return result{err.Error(), errors.Is(err, lualock.ErrClosed), errors.Is(err, lualock.ErrUnavailable), errors.Is(err, lualock.ErrLost)}
}

// ambushed is a turn that carries out an ambush and fills in its report. The goroutine that brings the fault owns
// Sprung, Later and KeptLater until it ends.
type ambushed struct {
	*turn
	report ambushReport
	closed chan struct{} // is closed once Close has returned, and Closing is set
}

func (w *worker) runAmbush(ctx context.Context, a ambush) error {
	present := w.orders
	present.URLs = a.URLs
	client, err := present.open()
	if err != nil {
		return err
	}
	defer client.Close()
	j := job{title: ambushJob, names: a.names(), ttl: longTTL, work: 5 * ms}
	t := &ambushed{
		turn:   &turn{worker: w, job: j, random: rand.New(rand.NewPCG(a.Seed, 0)), client: client, ctx: ctx, asked: now()},
		report: ambushReport{ambush: a, Worker: w.Worker},
	}
	if a.Group {
		t.acquireAll()
	} else {
		t.resume()
	}
	w.journal.write(entry{Ambush: &t.report})
	return nil
}

// underFault makes the call, and does the worker's part of the fault when the trap springs. then runs after that part.
func (t *ambushed) underFault(call func(context.Context, ...lualock.Option) error, then func()) error {
	r, done := &t.report, make(chan struct{})
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	go func() {
		defer close(done)
		t.call("Traps.Await", t.Worker, &r.Sprung)
		if r.Cancel {
			cancel()
		}
		if r.Close {
			if r.Member == busyMember {
				r.Later, _ = t.tokensOn(t.job.names[lastMember:])
			}
			t.beginClose()
		}
		t.call("Traps.Lift", t.Worker, nil)
		then()
	}()
	r.Call.From = now()
	err := call(ctx, lualock.WithTTL(t.job.ttl), lualock.WithLabel(ambushLabel))
	r.Call.Until, r.Result = now(), resultOf(err)
	t.call("Traps.Lift", t.Worker, nil)
	<-done
	return err
}

// beginClose returns once the client is closing, which it shows by refusing a call with ErrClosed.
func (t *ambushed) beginClose() {
	t.closed = make(chan struct{})
	go func() {
		defer close(t.closed)
		began := now()
		_ = t.client.Close() // it only counts the locks that were not released in time
		t.report.Closing = span{began, now()}
	}()
	ended, cancel := context.WithCancel(t.ctx)
	cancel() // so that the question sends nothing
	for {
		if _, err := t.client.Inspect(ended, t.job.names[0]); errors.Is(err, lualock.ErrClosed) {
			return
		}
		time.Sleep(ms)
	}
}

func (t *ambushed) finishClose() {
	if t.closed == nil {
		t.beginClose()
	}
	<-t.closed
}

// resume asks again with the same token if the call fails: on the same client, or on another after Close.
func (t *ambushed) resume() {
	r, name, patient := &t.report, t.job.names[0], lualock.WithMaxWait(t.job.ttl)
	lock, err := t.client.Acquire(t.ctx, name, t.job.options()...)
	if err != nil {
		t.notGranted(err)
		return
	}
	if !r.Outage {
		t.job.ttl = longTTL / 2 // so that it shows if the hold goes back for this time, and not for its own
	}
	r.LeaseEnd, r.Promised = now()+t.job.ttl*8/10, now()+longTTL*8/10
	old, err := lock.Detach(t.ctx, longTTL)
	if err != nil {
		t.checkTransferError(t.asked, err)
		_ = lock.Release()
		return
	}
	err = t.underFault(func(ctx context.Context, opts ...lualock.Option) (err error) {
		if r.Patient {
			opts = append(opts, patient)
		}
		lock, err = t.client.Resume(ctx, name, old, opts...)
		return err
	}, func() {})

	next := t.client
	if r.Close {
		defer t.finishClose()
		if next = t.main; err == nil {
			_ = lock.Release() // Close came too late for the call, and may end this hold
			return
		}
		if !r.Outage {
			r.Expires = t.expiryOf(old)
		}
	}
	if err != nil && !r.Result.Lost && (r.Close || !r.Patient) {
		lock, err = next.Resume(t.ctx, name, old, append(t.job.options(), patient)...)
	}
	if r.Final, r.Finished = resultOf(err), now(); err == nil {
		t.useGrant(lock, nil)
	}
}

// expiryOf returns when the token's hold expires, or slightly later. It returns 0 if the token does not hold the lock.
func (t *ambushed) expiryOf(token lualock.Token) instant {
	state, err := t.main.Inspect(t.ctx, t.job.names[0])
	if err != nil || len(state.Holders) == 0 || state.Holders[0].Token != token {
		return 0
	}
	return now() + state.Holders[0].Remaining
}

func (t *ambushed) acquireAll() {
	r := &t.report
	var busy *lualock.Lock
	var err error
	if r.Blocked {
		if busy, err = t.main.Acquire(t.ctx, t.job.names[busyMember], t.job.options()...); err != nil {
			t.notGranted(err)
			return
		}
		defer func() { _ = busy.Release() }()
	}
	var group *lualock.Group
	var revoked lualock.Token
	err = t.underFault(func(ctx context.Context, opts ...lualock.Option) (err error) {
		group, err = t.client.AcquireAll(ctx, t.job.names, opts...)
		return err
	}, func() {
		if r.Blocked && !r.Close {
			revoked = t.makeWay(busy)
		}
	})
	if err != nil {
		if !r.Result.Lost && !r.Result.Closed {
			t.notGranted(err)
		}
		t.finishClose()
		r.Left, r.Inspected = t.tokensOn(t.job.names) // at once, since they would expire before the end of the run
		return
	}
	if r.Close || r.Revoke { // either can end these holds, and the checker would not know why
		r.KeptRevoked = group.Lock(t.job.names[0]).Token() == revoked
		_ = group.Release()
		t.finishClose()
		return
	}
	w := t.workAsGroup(group.Context(), group)
	t.ran(group.Release(), w, w.witnesses)
}

// makeWay releases the busy name, but first takes a later name of the group, as any caller that locks in
// sorted order may do. If the group had kept that later name, this would be a deadlock. It returns the
// token that it has revoked, if any.
func (t *ambushed) makeWay(busy *lualock.Lock) (revoked lualock.Token) {
	defer func() { _ = busy.Release() }()
	later, err := t.main.Acquire(t.ctx, t.job.names[lastMember], lualock.WithTTL(shortTTL), lualock.WithMaxWait(patience/2))
	if err != nil {
		t.report.KeptLater = errors.Is(err, lualock.ErrHeld) && busy.Err() == nil
		return ""
	}
	_ = later.Release()
	if !t.report.Revoke {
		return ""
	}
	state, err := t.main.Inspect(t.ctx, t.job.names[0])
	if err != nil || len(state.Holders) == 0 || t.main.Revoke(t.ctx, t.job.names[0], state.Holders[0].Token) != nil || busy.Err() != nil {
		return ""
	}
	return state.Holders[0].Token
}

// tokensOn lists the call's tokens that hold these names or wait for them. complete is false if a question failed.
func (t *ambushed) tokensOn(names []string) (tokens []lualock.Token, complete bool) {
	complete = true
	for _, name := range names {
		state, err := t.main.Inspect(t.ctx, name)
		complete = complete && err == nil
		for _, h := range state.Holders {
			tokens = append(tokens, h.Token)
		}
		for _, w := range state.Queue {
			tokens = append(tokens, w.Token)
		}
	}
	return slices.DeleteFunc(tokens, func(token lualock.Token) bool { return token.Label() != ambushLabel }), complete
}

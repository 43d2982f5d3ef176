//go:build unix

package faultrun

import (
	"context"
	"errors"

	"github.com/lualock/lualock"
)

// transfer detaches a hold, and has two clients race to resume it. The detached
// hold stays in the history under its old token, since it must still keep others out.
func (t *turn) transfer() {
	lock, err := t.client.Acquire(t.ctx, t.job.names[0], t.job.options()...)
	if err != nil {
		t.notGranted(err)
		return
	}
	old := t.witness(lock)
	leaseEnd := now() + t.job.ttl*8/10 // the safety margin and a quorum's drift take less than the rest
	if _, err := lock.Detach(context.Background(), t.job.ttl); err != nil {
		t.checkTransferError(old.From, err)
		t.workAndRelease(old)
		return
	}
	raceBegan := now()
	old.Until = min(leaseEnd, raceBegan) // in case the worker is killed in the race
	old.write()

	winners, allRefused := t.race(old)
	switch {
	case len(winners) > 0:
		old.Until = min(leaseEnd, winners[0].From)
	case !allRefused || t.quorum():
		old.Until = leaseEnd // a Resume that fails gives the hold back, or else its own lease keeps others out
	default:
		if refused := now(); refused < leaseEnd {
			old.Vanished = refused
		}
	}
	old.write()

	for _, w := range winners {
		t.workAndRelease(w)
	}
}

// race returns when both Resumes have. allRefused means that both got ErrLost.
func (t *turn) race(old *witness) (winners []*witness, allRefused bool) {
	type result struct {
		lock *lualock.Lock
		err  error
	}
	h := t.newHold()
	h.Asked, h.Resumes = now(), old.Token
	clients, results := []*lualock.Client{t.main, t.spare}, make(chan result)
	for _, client := range clients {
		opts := t.job.options()
		if t.random.IntN(2) == 0 {
			opts = append(opts, lualock.WithMaxWait(t.job.ttl)) // it goes on trying through an outage
		}
		go func() {
			lock, err := client.Resume(context.Background(), old.Name, old.Token, opts...)
			results <- result{lock, err}
		}()
	}
	allRefused = true
	for range clients {
		r := <-results
		allRefused = allRefused && errors.Is(r.err, lualock.ErrLost)
		if r.err == nil {
			winners = append(winners, t.journal.witness(r.lock, h))
		} else {
			t.checkTransferError(h.Asked, r.err)
		}
	}
	return winners, allRefused
}

func (t *turn) checkTransferError(since instant, err error) {
	if !errors.Is(err, lualock.ErrLost) && !errors.Is(err, lualock.ErrUnavailable) {
		t.journal.fail(since, "%v", err)
	}
}

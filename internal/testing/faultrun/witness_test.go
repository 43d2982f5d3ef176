//go:build unix

package faultrun

import (
	"errors"
	"time"

	"github.com/lualock/lualock"
)

// A witness keeps the journal up to date on one lock. One goroutine owns it.
type witness struct {
	hold
	journal  journal
	lock     *lualock.Lock
	leaseEnd time.Time // the latest ValidUntil
}

// witness is called as soon as the acquire has returned.
func (j journal) witness(lock *lualock.Lock, h hold) *witness {
	h.From, h.Name, h.Token = now(), lock.Name(), lock.Token()
	h.Fence, _ = lock.Fence()
	w := &witness{hold: h, journal: j, lock: lock}
	w.look()
	return w
}

func (w *witness) write() { w.journal.write(entry{Hold: &w.hold}) }

// look notes a renewal, or a loss that came before the lease's end. It returns ValidUntil.
func (w *witness) look() time.Time {
	validUntil := w.lock.ValidUntil()
	if !validUntil.Equal(w.leaseEnd) {
		w.noteLoss(validUntil)
		w.leaseEnd, w.Until = validUntil, instantOf(validUntil)
		w.write()
	}
	return validUntil
}

// noteLoss marks the hold as vanished if t is within the lease. It asks the wall
// clock too, since the library ends a lease when either clock says so.
func (w *witness) noteLoss(t time.Time) {
	if w.Vanished == 0 && t.Before(w.leaseEnd) && t.Round(0).Before(w.leaseEnd.Round(0)) {
		w.Vanished = instantOf(t)
	}
}

// stopTrusting writes the end of the hold to the journal. Call it before the release, because the worker
// may be killed during that.
func (w *witness) stopTrusting() {
	before := time.Now()
	w.Overdue = w.look().Before(before)
	w.Releasing = instantOf(before)
	w.Until = min(w.Until, w.Releasing)
	w.write()
}

// noteRelease writes down what Release returned, and returns that. If Run or a
// Group has released the lock already, the second call repeats the first one's answer.
func (w *witness) noteRelease() error {
	err := w.lock.Release()
	w.Returned, w.Released, w.Lost = now(), err == nil, errors.Is(err, lualock.ErrLost)
	if w.Lost {
		w.noteLoss(time.Now())
	}
	w.write()
	if !w.Released && !w.Lost && !errors.Is(err, lualock.ErrUnavailable) {
		w.journal.fail(w.Releasing, "%v", err)
	}
	return err
}

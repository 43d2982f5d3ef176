//go:build unix

package faultrun

import "time"

// beginWork reads from the store, and may have the hold revoked. end writes to the store
// even if the lock is lost meanwhile: that is what the fence is for.
func (t *turn) beginWork(h hold) (end func()) {
	end = func() {}
	if h.Fence != 0 {
		var u Update
		t.call("Store.Read", Update{Worker: t.Worker, Fence: h.Fence}, &u)
		end = func() { t.call("Store.Write", u, nil) }
	}
	if t.job.revokeIn > 0 && t.random.IntN(t.job.revokeIn) == 0 {
		t.call("Operator.Revoke", Revocation{h.Name, h.Token}, nil)
	}
	return end
}

// work is what a turn does while it has its locks.
func (t *turn) work(w watch) {
	defer t.beginWork(w.witnesses[0].hold)()
	if t.job.expires {
		t.workUntilLost(w)
		return
	}
	for end := now() + t.workLength(); w.look() && now() < end && t.ctx.Err() == nil; {
		w.sleep(min(end-now(), 100*ms))
	}
}

// workLength is now and then longer than the lease, so that the hold lives on its renewals.
func (t *turn) workLength() time.Duration {
	// The chance is proportional to the job's usual work, so that long holds take the same share of every job's time.
	if t.job.ttl == shortTTL && between(t.random, 0, 10*time.Second) < t.job.work {
		return shortTTL * 6 / 5
	}
	return between(t.random, 0, t.job.work)
}

// workUntilLost learns of the lease's end in one of the two ways that a user can.
func (t *turn) workUntilLost(w watch) {
	if t.random.IntN(2) == 0 {
		w.awaitDone()
	} else {
		// This races with the library's own timer, as a worker does when it wakes from a pause.
		time.Sleep(time.Until(w.witnesses[0].lock.ValidUntil()))
	}
	w.look()
}

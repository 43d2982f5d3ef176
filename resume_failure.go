package lualock

// This file gives the hold of a failed Resume back, and keeps the client's next Resume from losing to that call.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// unsettled stands for failed calls whose tokens may have a detached hold, or may yet
// get it from an attempt that is delayed. It has the requests that would undo that.
type unsettled struct{ undo []protocol.WithdrawRequest }

// unsettledFor is how long a client remembers such calls, once it has stopped trying to give the hold back.
const unsettledFor = time.Minute

var errEarlierResume = fmt.Errorf("%w: an earlier Resume of this token may still have the hold", ErrUnavailable)

// fail restores the hold after err, and returns what Resume does.
func (r *resumption) fail(ctx context.Context, err error) error {
	earlier := r.earlierCalls()
	settled := func(bool) {}
	if r.state != untouched { // so it has had its turn, and no other call can change the record
		settled = r.markUnsettled(earlier)
	}
	restored := make(chan bool, 1)
	go func() {
		defer r.client.busy.Done()
		defer r.ticket.Leave()
		sure := r.restore(ctx) && !r.inDoubt && earlier == nil
		settled(sure)
		restored <- sure
	}()
	switch {
	case errors.Is(err, ErrUnavailable): // it tells of the doubt already, and the answer may be long in coming
	case errors.Is(err, ErrClosed):
		if !<-restored { // Close ends this wait, within one command timeout
			return fmt.Errorf("%w: %w: it has not confirmed that the old token still holds", err, ErrUnavailable)
		}
	default:
		// The caller may pass the token to another process at once, which should find the hold.
		select {
		case <-restored:
		case <-time.After(r.client.timeout / 10):
		}
	}
	return err
}

// markUnsettled records that this call may have the hold. Call settled when the attempts to give it back are over.
func (r *resumption) markUnsettled(earlier []protocol.WithdrawRequest) (settled func(sure bool)) {
	records := &r.client.unsettled
	records.Store(r.key, &unsettled{earlier})
	return func(sure bool) {
		if sure {
			records.Delete(r.key)
			return
		}
		key, record := r.key, &unsettled{append(slices.Clip(earlier), r.withdrawal(nil))}
		records.Store(key, record)
		time.AfterFunc(unsettledFor, func() { records.CompareAndDelete(key, record) })
	}
}

// restore leaves the hold to the old token, and reports whether it is sure of that. It keeps
// trying through an outage for as long as the new token can have the hold, or until Close cuts it off.
func (r *resumption) restore(ctx context.Context) bool {
	if r.stopAsking() == untouched {
		return true
	}
	for expiry := time.Now().Add(r.terms.firstLease()); ; time.Sleep(pollInterval(1)) {
		call := r.client.store.Withdraw(r.withdrawal(nil))
		result := call.Do()
		if !errors.Is(result.Err, ErrUnavailable) || time.Now().After(expiry) {
			r.warnIfNotWithdrawn(ctx, result.Err)
			return result.Err == nil && result.Answer
		}
	}
}

// takeTurn waits until the client's earlier calls for this hold have it or have given it back.
func (r *resumption) takeTurn(ctx context.Context) error {
	if r.ticket.Turn == nil {
		return nil
	}
	var timeout <-chan time.Time
	if r.terms.maxWait <= 0 {
		timeout = time.After(r.client.timeout)
	}
	select {
	case <-r.ticket.Turn:
		return nil
	case <-timeout:
		return errEarlierResume
	case <-ctx.Done():
		return interrupted(ctx, errEarlierResume)
	case <-r.client.closing:
		return fmt.Errorf("%w: %w", ErrClosed, errEarlierResume) // the earlier call may have the hold
	}
}

// settleEarlierCalls gives the hold back once more for each call that has left it in doubt.
func (r *resumption) settleEarlierCalls(ctx context.Context) error {
	for _, undo := range r.earlierCalls() {
		err := r.retryIfWaiting(ctx, func() error {
			return request(ctx, r.client, func(scope *protocol.Scope) protocol.Call[bool] {
				undo.Scope = scope
				return r.client.store.Withdraw(undo)
			}).Err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *resumption) earlierCalls() []protocol.WithdrawRequest {
	if earlier, found := r.client.unsettled.Load(r.key); found {
		return earlier.(*unsettled).undo
	}
	return nil
}

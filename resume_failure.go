package lualock

// This file handles a Resume that has failed. The call may have moved the hold to its new token, so it gives the
// hold back to the old token. Until that is certain, the client's next Resume of the same hold must not mistake the
// failed call for a rival.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// unsettled records the failed calls of Resume for one hold whose outcome is not known. Their tokens may have the
// hold, or may still get it from a delayed attempt. undo has the requests that would give the hold back.
type unsettled struct{ undo []protocol.WithdrawRequest }

// unsettledFor is how long a client keeps an unsettled record after it has stopped trying to give the hold back.
const unsettledFor = time.Minute

var errEarlierResume = fmt.Errorf("%w: an earlier Resume of this token may still have the hold", ErrUnavailable)

// fail starts to restore the hold after err, and returns the error for Resume.
func (r *resumption) fail(ctx context.Context, err error) error {
	earlier := r.earlierCalls()
	settled := func(bool) {}
	if r.state != untouched { // then it is this call's turn, so no other call can change the record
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
	case errors.Is(err, ErrUnavailable): // this error already says that the outcome is unknown, so do not wait
	case errors.Is(err, ErrClosed):
		if !<-restored { // Close ends this wait, within one command timeout
			return fmt.Errorf("%w: %w: it has not confirmed that the old token still holds", err, ErrUnavailable)
		}
	default:
		// The caller may pass the old token to another process at once. Wait briefly, so that the hold is back by then.
		select {
		case <-restored:
		case <-time.After(r.client.timeout / 10):
		}
	}
	return err
}

// markUnsettled records that this call may have the hold. The caller must call settled when it has stopped trying
// to give the hold back. sure says whether the old token is known to have the hold again.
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

// restore gives the hold back to the old token, and reports whether the old token is known to have it. During an
// outage it keeps trying until the new token's lease must have ended, or until Close closes the store.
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

// settleEarlierCalls repeats the withdrawal of each earlier call that may still have the hold.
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

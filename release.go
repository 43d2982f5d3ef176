package lualock

import (
	"context"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// Release ends the hold and frees the lock. It takes no context, so that a
// cancelled request cannot strand its lock, and tries for one command timeout.
//
// Renewal stops whatever happens, so after [ErrUnavailable] the key expires by
// itself. [ErrLost] means that the hold had ended earlier, and that the work may
// have overlapped with another holder's. On a quorum, ErrUnavailable also means that
// too few servers answered to tell the two apart. A second call repeats the first one's answer.
func (l *Lock) Release() error {
	l.releaseOnce.Do(func() { l.releaseErr = l.release() })
	return l.releaseErr
}

func (l *Lock) release() error {
	l.mu.Lock()
	l.checkDeadline()
	was, validUntil, ending := l.state, l.validUntil, l.ending
	if was == held {
		l.end(released, ErrReleased)
	}
	l.unlock()
	if was == detached {
		return nil // the hold now belongs to whoever has the token
	}

	if l.oldToken != "" {
		l.leaveOldPlace()
	}
	req := protocol.ReleaseRequest{Name: l.name, Token: string(l.token), TrustedUntil: validUntil, Shared: l.terms.shared}
	if l.minHold > 0 {
		req.KeepUntil = l.granted.Add(l.minHold)
	}
	// A lost lock is released too, since the server may still have it under our token.
	call := l.client.store.Release(req)
	r := call.Do()
	if was == lost {
		return ending
	}
	defer l.client.busy.Done()
	return l.reportRelease(r, validUntil)
}

// leaveOldPlace removes the place that the lock's old token may still have. If the queue is usable again, the
// release would otherwise hand the lock to that place, which has no waiter. leaveOldPlace does not wait for the
// answer: at worst, the place delays the queue until it expires after 5 s.
func (l *Lock) leaveOldPlace() {
	call := l.client.store.Withdraw(protocol.WithdrawRequest{Name: l.name, Token: string(l.oldToken)})
	call.Start(func(r protocol.Result[bool]) {
		if r.Err != nil {
			l.warn("a waiter's old place is left to expire", failed("release", l.name, r.Err))
		}
	})
}

// reportRelease tells the observers how the release of a held lock ended, and returns the error for Release.
func (l *Lock) reportRelease(r protocol.Result[bool], validUntil time.Time) error {
	switch {
	case protocol.Freed(r, validUntil):
		l.emit(EventRelease, l.granted, nil)
		return nil
	case r.Err == nil:
		err := failed("release", l.name, errNotOwner)
		l.reportLoss(err)
		return err
	default:
		err := failed("release", l.name, r.Err)
		l.emit(EventRelease, l.granted, err)
		l.warn("a lock was not released, and is left to expire", err)
		return err
	}
}

// Revoke frees the hold that has exactly this token, whoever took it and with
// whatever library. It returns [ErrLost] if the token holds nothing, unless a
// reply went missing and this call may itself have freed it. After
// [ErrUnavailable] the hold may or may not be gone.
//
// The holder learns of it only at its next renewal, and until then its work can
// overlap with the next holder's.
func (c *Client) Revoke(ctx context.Context, name string, token Token) error {
	if err := checkHold(name, token); err != nil {
		return failed("revoke", name, err)
	}
	r := request(ctx, c, func(scope *protocol.Scope) protocol.Call[bool] {
		return c.store.Release(protocol.ReleaseRequest{Scope: scope, Name: name, Token: string(token)})
	})
	if r.Err == nil && !protocol.MayHaveFreed(r) {
		return failed("revoke", name, errNotOwner)
	}
	return failed("revoke", name, r.Err)
}

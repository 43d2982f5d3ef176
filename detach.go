package lualock

import (
	"context"
	"time"
)

// Detach gives up this Lock and leaves the hold in Redis, for another process
// to take over with [Client.Resume] and the token. It first extends the lease
// to ttl, and never shortens it. Nobody renews the lease meanwhile.
//
// Detach ends the hold's minimum and maximum: a token carries no options, so pass
// [WithMinHold] and [WithMaxHold] to Resume again. Until Detach succeeds the
// maximum still counts, and a ttl that reaches past it is [ErrInvalid].
//
// On success the Lock's context ends with [ErrReleased], and a later Release
// sends nothing and returns nil. On failure the caller still holds the lock,
// unless the error is [ErrLost] or [ErrReleased].
func (l *Lock) Detach(ctx context.Context, ttl time.Duration) (Token, error) {
	if err := l.extend(ctx, "detach", ttl); err != nil {
		return "", err
	}
	l.mu.Lock()
	defer l.unlock()
	if !l.stillHeld() {
		return "", l.endingError("detach")
	}
	l.end(detached, ErrReleased)
	l.emit(EventDetach, l.granted, nil)
	l.client.busy.Done()
	return l.token, nil
}

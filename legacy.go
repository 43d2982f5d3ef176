package lualock

import (
	"context"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/protocol/legacy"
)

// WithLegacyTakeover takes a lock that older code has leaked: a key with no TTL
// whose value is an expiry time, in epoch milliseconds, that has passed on the
// server's clock. Without it such a key counts as held for ever.
//
// It does not exclude old code that still runs, whose unchecked DEL or GETSET
// can remove the new hold.
func WithLegacyTakeover() Option {
	return Option{apply: func(t *terms) error {
		t.takeover = true
		return nil
	}}
}

func (h Holder) legacyExpiry() (time.Time, bool) {
	if h.Remaining >= 0 {
		return time.Time{}, false
	}
	return legacy.Expiry(string(h.Token))
}

// clearLegacy deletes the holder's key if it is a leak and the terms allow a takeover. It reports whether it may
// have deleted the key. The claim then asks again as for any free lock, so the queue and fences work as usual.
func (cl *claim) clearLegacy(ctx context.Context, holder Holder) (bool, error) {
	expiry, isLegacy := holder.legacyExpiry()
	if !cl.terms.takeover || !isLegacy {
		return false, nil
	}
	call := cl.client.store.Reap(protocol.ReapRequest{Scope: cl.scope, Name: cl.name, Value: string(holder.Token), Expiry: expiry})
	// A reap does not carry our token, so it leaves nothing under it.
	r := send(ctx, cl, &call, func(protocol.Result[bool]) protocol.Footprint { return protocol.NoFootprint })
	return protocol.MayHaveReaped(r), r.Err
}

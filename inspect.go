package lualock

import (
	"context"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// State is a lock as the server saw it at one moment. The lock is free only if
// there is no holder.
type State struct {
	_ struct{}
	// Holders has at most 1,000 entries, the first to expire first.
	Holders []Holder
	// Shared is true if the holds are shared, with or without a limit.
	Shared bool
	// Waiters counts the places in the queue. A dead waiter's lasts up to 5 s,
	// and beyond the first 256 may be counted until it reaches the head.
	Waiters int
	// Limit is the most holders that a semaphore admits. It is 0 for any other lock.
	Limit int
	// Queue has the first 100 live waiters, in the order of their turns. Only the
	// first 1,000 places are searched for them. A quorum has no queue.
	Queue []Waiter
}

// Waiter is one place in a lock's queue.
type Waiter struct {
	_ struct{}
	// Token has the waiter's label, and the time at which it began to wait.
	Token Token
	// Shared is true if it asks for a shared hold, with or without a limit.
	Shared bool
	// Limit is the semaphore's limit that it asks for, or 0.
	Limit int
}

// Holder is one hold on a lock.
type Holder struct {
	_ struct{}
	// Token is the key's value, up to 4 KiB of it. It is empty if the key is of
	// a type that is not a lock.
	Token Token
	// Remaining is what is left of the lease. It is negative if the key never expires.
	Remaining time.Duration
}

func publicHolder(h protocol.Holder) Holder {
	return Holder{Token: Token(h.Token), Remaining: h.Remaining}
}

// Inspect reports who holds the lock and who waits, and changes nothing.
// The answer may be out of date when it arrives, so it is for people and not for exclusion.
func (c *Client) Inspect(ctx context.Context, name string) (State, error) {
	if err := checkName(name); err != nil {
		return State{}, failed("inspect", name, err)
	}
	r := request(ctx, c, func(scope *protocol.Scope) protocol.Call[protocol.State] {
		return c.store.Inspect(protocol.InspectRequest{Scope: scope, Name: name})
	})
	if r.Err != nil {
		return State{}, failed("inspect", name, r.Err)
	}
	state := State{Shared: r.Answer.Shared, Waiters: r.Answer.Waiters, Limit: r.Answer.Limit}
	for _, w := range r.Answer.Queue {
		state.Queue = append(state.Queue, Waiter{Token: Token(w.Token), Shared: w.Shared, Limit: w.Limit})
	}
	for _, h := range r.Answer.Holders {
		state.Holders = append(state.Holders, publicHolder(h))
	}
	return state, nil
}

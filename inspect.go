package lualock

import (
	"context"
	"errors"
	"time"
)

// State is a lock as the server saw it at one moment. The lock is free only if
// there is no holder.
type State struct {
	_ struct{}
	// Holders has at most 1,000 entries, the first to expire first.
	Holders []Holder
	// Shared is true for a read lock or a semaphore.
	Shared bool
	// Waiters counts the places in the queue. A dead waiter's lasts up to 5 s,
	// and beyond the first 256 is counted until it reaches the head.
	Waiters int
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

// Inspect reports who holds the lock and how many wait, and changes nothing.
// The answer may be out of date when it arrives, so it is for people and not for exclusion.
func (c *Client) Inspect(ctx context.Context, name string) (State, error) {
	if err := checkName(name); err != nil {
		return State{}, failed("inspect", name, err)
	}
	call := inspectCall(name)
	if err := c.exchange(ctx, call); err != nil {
		return State{}, failed("inspect", name, err)
	}
	state, err := parseState(call.Reply)
	return state, failed("inspect", name, err)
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
	call := releaseCall(name, token, time.Time{})
	if err := c.exchange(ctx, call); err != nil {
		return failed("revoke", name, err)
	}
	err := ownerReply(call)
	if errors.Is(err, ErrLost) && !call.UnsureSince.IsZero() {
		return nil // an earlier attempt, whose reply was lost, may have freed it
	}
	return failed("revoke", name, err)
}

func checkHold(name string, token Token) error {
	if token == "" {
		return invalid("the token is empty")
	}
	return checkName(name)
}

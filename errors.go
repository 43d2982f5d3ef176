package lualock

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// Test for these with [errors.Is]. A permanent fault, such as a wrong password,
// an ACL rule or a bad certificate, matches none of them.
var (
	// ErrHeld means that someone else has the lock. A [*HeldError] says who.
	ErrHeld = errors.New("the lock is held")
	// ErrLost means that a hold ended other than by its owner's release, so
	// someone else may have had the lock since.
	ErrLost = errors.New("the lock was lost")
	// ErrReleased means that the owner has released the lock.
	ErrReleased = errors.New("the lock was released")
	// ErrUnavailable means that Redis could not be reached or could not serve
	// the call in time. A later call may succeed.
	ErrUnavailable = protocol.ErrUnavailable
	// ErrClosed means that [Client.Close] has been called.
	ErrClosed = protocol.ErrClosed
	// ErrInvalid means that an argument was refused, and nothing was changed.
	ErrInvalid = errors.New("invalid argument")
)

// HeldError says who has the lock that was asked for. It matches [ErrHeld].
type HeldError struct {
	_      struct{}
	Name   string
	Holder Holder

	// These are set if a shared claim was refused because of other shared holds. They differ if the limits differ.
	found, asked protocol.Kind
}

// Error describes the holder, and the way out if the key will never expire.
func (e *HeldError) Error() string {
	who := "by " + e.Holder.Token.shown()
	if e.Holder.Token == "" {
		who = "by a key that is not a lock of ours (lualock status may know whose it is)"
	}
	if last, isReleased := strings.CutPrefix(string(e.Holder.Token), protocol.ReleasedPrefix); isReleased {
		who = fmt.Sprintf("for the minimum hold of %s,", Token(last).shown())
	}
	if due, isLegacy := e.Holder.legacyExpiry(); isLegacy {
		return fmt.Sprintf("held by older code that meant it to end at %s, and never expires: "+
			"clear such keys with lualock audit and reap, or use WithLegacyTakeover", due.UTC().Format(time.RFC3339))
	}
	if e.Holder.Remaining < 0 {
		return fmt.Sprintf("held %s, and never expires: run lualock audit to see whether it has leaked", who)
	}
	held := fmt.Sprintf("held %s for another %v", who, e.Holder.Remaining.Round(time.Millisecond))
	if e.found != e.asked {
		return fmt.Sprintf("%s as %v, and a request for %v must wait until all those holders have gone", held, e.found, e.asked)
	}
	return held
}

// Is reports whether target is [ErrHeld].
func (e *HeldError) Is(target error) bool { return target == ErrHeld }

// failed adds the lock's name and the operation to an error. It returns nil if cause is nil.
func failed(verb, name string, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("lualock: %s %.200q: %w", verb, name, cause)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

var errNotOwner = fmt.Errorf("%w: the key has expired, was deleted or has another owner", ErrLost)

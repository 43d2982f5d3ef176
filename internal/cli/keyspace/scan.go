package keyspace

import (
	"context"
	"slices"

	"github.com/lualock/lualock/internal/protocol"
)

// Scan is a walk over the keys that match Pattern. It leaves out the queue and fence keys of locks. Its methods return
// nil only if they have visited every key that existed during the whole walk.
type Scan struct {
	Reader
	Pattern Pattern
	// Wrapped also finds names that have an OtherWrapping. Without it, only a JavaString is unwrapped.
	Wrapped bool
	// LeaveWrappedUnread does not try to read the keys that only Wrapped finds. It reports them as Denied.
	LeaveWrappedUnread bool
	// MayAskInfo lets the scan run INFO, to tell a restarted server from a lost connection. Not every user may run INFO.
	MayAskInfo bool
	// Progress, if set, is told after each SCAN how many keys have matched so far.
	Progress func(matched int)
}

// Names visits the keys that match, in batches. It does not unwrap names, and reads no values.
func (s Scan) Names(ctx context.Context, visit func(names []string) error) error {
	all := pass{s.Pattern.String(), func(key string) bool { return !protocol.IsCompanion(key) }}
	return s.walk(ctx, []pass{all}, func(_ string, names []string) error { return visit(names) })
}

// Queued visits the names that match and have a queue, in batches. It looks for
// the queues themselves, so the server sends nothing about any other key.
func (s Scan) Queued(ctx context.Context, visit func(names []string) error) error {
	queues := pass{protocol.QueueGlob, func(key string) bool {
		name, isQueue := protocol.QueueOwner(key)
		return isQueue && s.Pattern.matches(name)
	}}
	return s.walk(ctx, []pass{queues}, func(_ string, keys []string) error {
		for i, key := range keys {
			keys[i], _ = protocol.QueueOwner(key)
		}
		return visit(keys)
	})
}

// Keys reads and visits the keys that match directly, and then those whose name matches once it is unwrapped. A key
// that matches in both ways is visited once.
func (s Scan) Keys(ctx context.Context, visit func(Batch) error) error {
	matchesUnwrapped := func(key string) bool {
		name, how := Unwrap(key)
		return (how == JavaString || how == OtherWrapping && s.Wrapped) && s.Pattern.matches(name)
	}
	passes := []pass{
		{s.Pattern.String(), func(key string) bool { return !matchesUnwrapped(key) && !protocol.IsCompanion(key) }},
		{s.Pattern.wrappedGlob(), func(key string) bool { return matchesUnwrapped(key) && !protocol.IsCompanion(key) }},
	}
	return s.walk(ctx, passes, func(node string, names []string) error {
		var unread []Key
		keys, err := s.Read(ctx, slices.DeleteFunc(names, func(key string) bool {
			_, how := Unwrap(key)
			leave := s.LeaveWrappedUnread && how == OtherWrapping && !s.Pattern.matches(key)
			if leave {
				unread = append(unread, Key{Name: key, TTL: Denied})
			}
			return leave
		}))
		if err != nil {
			return err
		}
		now, err := serverTime(ctx, s.Servers, node)
		if err != nil {
			return err
		}
		return visit(Batch{append(keys, unread...), now})
	})
}

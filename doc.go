// Package lualock provides locks on Redis.
//
// The name of a lock is its Redis key, byte for byte. The value is a [Token].
// Every key expires, and Lua scripts compare the token and extend or delete in
// one step.
//
//	client, err := lualock.Open("redis://localhost:6379")
//	if err != nil {
//		return err
//	}
//	defer client.Close()
//
//	return client.Do(ctx, "invoice:42", func(ctx context.Context, _ *lualock.Lock) error {
//		return sendInvoice(ctx) // ctx ends if the lock is lost
//	})
//
// # Leases
//
// A hold is a lease, which the client renews until it is released. If a renewal
// finds the lock gone, or none is confirmed in time, the hold is lost:
// [Lock.Context] ends a safety margin before the server can expire the key, and
// [Lock.Release] returns [ErrLost]. Work under a lock must stop when that
// context ends.
//
// # Limits
//
// Two holders can overlap if a process or its host pauses past its lease,
// servers' clocks jump or differ, the key is evicted or revoked, or a restart or
// failover loses writes. [WithFence] lets a store refuse the earlier one.
//
// # Concurrency
//
// [Client], [Lock] and [Group] are safe for concurrent use. One Client serves a whole
// program: its calls share one pipelined connection, and one timer renews all
// its locks. Holds are not re-entrant; pass the *Lock to code that needs it.
//
// # Programs to copy
//
// The repository's examples directory has whole programs, with their shutdown and what
// they do in an outage: an HTTP handler, a periodic job, a leader and a queue worker.
package lualock

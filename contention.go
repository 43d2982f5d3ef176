package lualock

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"

	"github.com/lualock/lualock/internal/fifo"
	"github.com/lualock/lualock/internal/trace"
)

// maxPlaces is how many of a client's waiters for one name may have places in the queue. Each place costs the
// server a command a second, so without a limit those commands would delay the hand-offs. Further waiters stay in
// the client's line.
const maxPlaces = 1024

// contention is what a client knows of the names that its callers wait for.
type contention struct {
	// heldHashes has the hashes of names that were held when last asked for. The next acquire of such a name goes
	// straight to the queue, which saves a SET that would fail. The table is small, and names overwrite each other.
	// A wrong guess costs only a little time.
	heldHashes [256]atomic.Uint64
	lines      fifo.Lines

	waiting atomic.Int64 // for Stats
}

var contentionSeed = maphash.MakeSeed()

func (c *contention) slot(name string) (*atomic.Uint64, uint64) {
	hash := maphash.String(contentionSeed, name)
	return &c.heldHashes[hash%uint64(len(c.heldHashes))], hash
}

func (c *contention) isLikelyHeld(name string) bool {
	slot, hash := c.slot(name)
	return slot.Load() == hash
}

func (c *contention) record(name string, wasHeld bool) {
	if slot, hash := c.slot(name); wasHeld {
		slot.Store(hash)
	} else {
		slot.CompareAndSwap(hash, 0)
	}
}

// awaitTurn waits until the claim is near enough to the front of its line to ask the server.
func (cl *claim) awaitTurn(ctx context.Context, ticket *fifo.Ticket) error {
	if ticket.Turn == nil {
		return nil
	}
	// An unanswered request of this claim may have taken the lock. The waiters ahead in the line would then wait
	// for us, while we wait for them. So withdraw the token first.
	if cl.state != untouched {
		if err := cl.startOver(ctx); err != nil {
			return err
		}
	}
	// A burst of shared claims can fill the line even though no hold is in their way. So for a shared claim, only a
	// refusal by the server shows that it waits behind its caller's own hold.
	cl.behindOwnHold = !cl.terms.shared && cl.isBehindOwnHold(ctx, "")
	cl.noteWaiting(ctx, ticket.Obstacle())
	select {
	case <-ticket.Turn:
	case <-ctx.Done():
	case <-cl.client.closing:
	}
	cl.obstacle = cmp.Or(ticket.Obstacle(), cl.obstacle)
	return cl.client.stopReason(ctx, cl.obstacle)
}

var errOwnHold = errors.New("the call's context comes from a hold on this same lock, and holds are not re-entrant: pass the *Lock down")

// noteWaiting records that the claim continues to wait after obstacle, which is nil if it is not known yet. It
// updates Stats and the trace, and warns once if the claim waits for its caller's own hold.
func (cl *claim) noteWaiting(ctx context.Context, obstacle error) {
	if !cl.waiting {
		cl.waiting = true
		cl.client.contended.waiting.Add(1)
	}
	if cl.behindOwnHold && !cl.warned {
		cl.warned = true
		cl.client.report.warn(ctx, "a call waits for a lock that its own caller holds", failed(cl.verb, cl.name, errOwnHold))
	}
	trace.Obstacle(ctx, obstacle)
}

// isBehindOwnHold reports whether a refused claim is waiting for a hold that ctx comes from. Such a claim waits for
// its own caller, which is usually a deadlock. holder is the token that the refusal named, or "".
func (cl *claim) isBehindOwnHold(ctx context.Context, holder Token) bool {
	ownHolds := map[*Lock]bool{} // one hold can give several of the contexts
	for _, l := range holdsOf(ctx) {
		// A hold of another Client may be for the same name on a different server. It counts only if our server
		// named its token as the holder.
		if l.name != cl.name || l.client != cl.client && l.token != holder || l.ended("hold") != nil {
			continue
		}
		// A hold of another kind is always in the way. So is a shared hold with no limit: the claim can only have
		// been refused because an exclusive waiter is ahead, and that waiter needs our hold to end. With a
		// semaphore, any other holder can make room, unless all the holds are ours.
		if ownHolds[l] = true; l.terms.kind() != cl.terms.kind() || len(ownHolds) >= cl.terms.limit {
			return true
		}
	}
	return false
}

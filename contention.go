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

// maxPlaces is how many of a client's waiters for one name ask the server. Each costs it a command
// a second, so with no limit they would crowd out the hand-offs. The others line up in the client.
const maxPlaces = 1024

// contention is what a client knows of the names that its callers wait for.
type contention struct {
	// heldHashes has the names that were held when last asked for, so that the next
	// acquire goes straight to the queue and saves a SET that would fail. It is
	// small and forgets freely: a wrong guess costs only a little time.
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

// awaitTurn waits until the claim is among those that may ask the server.
func (cl *claim) awaitTurn(ctx context.Context, ticket *fifo.Ticket) error {
	if ticket.Turn == nil {
		return nil
	}
	// A request that went unanswered may have taken the very lock that those ahead are waiting for.
	if cl.state != untouched {
		if err := cl.startOver(ctx); err != nil {
			return err
		}
	}
	// A burst of shares can fill the line with nothing in their way, so only a refusal tells for those.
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

// noteWaiting makes it known that the claim goes on waiting after obstacle, which is nil if it is not known yet.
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

// isBehindOwnHold reports whether a claim that was refused cannot get the lock until a hold ends that ctx comes from.
func (cl *claim) isBehindOwnHold(ctx context.Context, holder Token) bool {
	ownHolds := map[*Lock]bool{} // one hold can give several of the contexts
	for _, l := range holdsOf(ctx) {
		// Another client may lock the same name on another server. Its token as the holder shows that it does not.
		if l.name != cl.name || l.client != cl.client && l.token != holder || l.ended("hold") != nil {
			continue
		}
		// A reader is refused beside its own read lock only behind a writer, which waits for that very lock.
		// But any holder of a semaphore can make room, unless all of them are ours.
		if ownHolds[l] = true; l.terms.kind() != cl.terms.kind() || len(ownHolds) >= cl.terms.limit {
			return true
		}
	}
	return false
}

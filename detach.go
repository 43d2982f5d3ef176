package lualock

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// Detach gives up this Lock and leaves the hold in Redis, for another process
// to take over with [Client.Resume] and the token. It first extends the lease
// to ttl, which nobody renews meanwhile.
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

// Resume takes over the hold that token has, under a new token and with its own
// TTL, shorter or not. Of two callers with one token, one wins and the other
// gets [ErrLost], as does a token that holds nothing.
//
// It inherits no options. A shared hold stays shared under its limit; to insist
// on that limit, pass [WithShared] or [WithSemaphore]. With [WithFence] it gets
// a new, higher fence.
//
// After [ErrUnavailable] or the end of ctx, the swap may have happened. The new
// token is then released in the background, and the old one holds nothing. On a
// quorum the hold goes back to the old token instead, which can be resumed again.
// docs/topologies.md gives the limits of that.
func (c *Client) Resume(ctx context.Context, name string, token Token, opts ...Option) (*Lock, error) {
	t, err := c.defaults.with(opts)
	switch {
	case err != nil:
	case t.minHold > 0:
		err = invalid("a minimum hold counts from the first grant, so Resume cannot set one")
	case t.takeover:
		err = invalid("Resume cannot take over a legacy lock")
	default:
		err = checkHold(name, token)
	}
	if err != nil {
		return nil, failed("resume", name, err)
	}
	cl, err := c.newClaim("resume", name, t)
	if err != nil {
		return nil, err
	}
	wait, stop := t.boundWait(ctx)
	defer stop()
	g, err := cl.resume(wait, token)
	return cl.finish(ctx, g, err)
}

// resume asks for the hold that old has. On a quorum, racing resumes can split the
// vote. Each then gives its part back, and tries again for up to one command timeout.
func (cl *claim) resume(ctx context.Context, old Token) (grant, error) {
	c := cl.client
	cl.detached = &protocol.Detached{Token: string(old)}
	for {
		began := time.Now()
		g, err := cl.resumeOnce(ctx)
		if !cl.terms.quorum || cl.state != partial || !errors.Is(err, ErrUnavailable) || time.Since(cl.start) >= c.timeout {
			return g, err
		}
		if err := cl.startOver(ctx); err != nil {
			return grant{}, err
		}
		// One racer wins only if it gets a whole round ahead of the others.
		pause := rand.N(min(2*time.Since(began)+blindPoll, c.timeout/2) + 1)
		select {
		case <-time.After(pause):
		case <-ctx.Done(): // the next send reports it
		case <-c.closing:
		}
	}
}

func (cl *claim) resumeOnce(ctx context.Context) (grant, error) {
	detached, fallback := cl.detached, time.Now().Add(cl.terms.firstLease())
	call := cl.client.store.Resume(protocol.ResumeRequest{Scope: cl.scope, Claimant: cl.claimant(), OldToken: detached.Token})
	r := send(ctx, cl, &call, func(r protocol.Result[protocol.Verdict]) protocol.Footprint {
		// This also sees the result of an abandoned request, before the claim is withdrawn.
		*detached = detached.After(r, fallback)
		return protocol.FootprintOf(r)
	})
	switch {
	case r.Err != nil:
		return grant{}, r.Err
	case r.Answer.Granted:
		return cl.accept(r)
	case r.Answer.Mismatch:
		return grant{}, invalid("the token's hold has another limit, or is shared and so cannot have a fence")
	default:
		return grant{}, errNotOwner
	}
}

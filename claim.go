package lualock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/internal/route"
)

// claim is one caller's bid for a lock, from its first request until it is a
// Lock or has been withdrawn. The caller's goroutine owns it. Every request
// carries the same token, so a repeat finds its own grant instead of a rival.
type claim struct {
	client *Client
	name   string
	token  Token
	terms  *terms
	start  time.Time

	obstacle   error      // what the last finished attempt met
	mayHold    bool       // the server may have something under the token
	partial    bool       // what the token may have is not enough: a minority, or too few replicas
	stragglers *pipe.Call // a quorum's call, which may still be on its way to a minority
	unfinished *pipe.Call // a call that the caller did not wait for
	outcome    *outcome   // of that call
}

// grant is a lease that the server has confirmed.
type grant struct {
	sent       time.Time
	validUntil time.Time
	renewAt    time.Time
	fence      int64
}

func (c *Client) newClaim(name string, t *terms) (*claim, error) {
	token, err := newToken(t.label)
	if err != nil {
		return nil, err
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.isClosing() {
		return nil, ErrClosed
	}
	c.busy.Add(1)
	return &claim{client: c, name: name, token: token, terms: t, start: time.Now()}, nil
}

// exchange is Client.exchange, and also remembers what withdraw must undo.
func (cl *claim) exchange(ctx context.Context, call *pipe.Call) error {
	if cl.client.isClosing() {
		return ErrClosed
	}
	if ctx.Err() != nil {
		return interrupted(ctx, cl.obstacle)
	}
	o := cl.client.start(call)
	if err := await(ctx, call, o, cl.client.closing, cl.obstacle); err != nil {
		cl.unfinished, cl.outcome = call, o
		return err
	}
	cl.mayHold = cl.mayHold || !call.UnsureSince.IsZero()
	if cl.terms.quorum {
		cl.mayHold, cl.partial, cl.stragglers = true, true, call
	}
	if call.Err != nil {
		return cl.refused(call.Err)
	}
	return nil
}

func (cl *claim) refused(obstacle error) error {
	cl.obstacle = obstacle
	return obstacle
}

// accept takes up the grant that call has won, unless too few replicas have it
// or it has come too late to be trusted.
func (cl *claim) accept(call *pipe.Call, fence int64) (grant, error) {
	cl.mayHold = true
	if err := route.Acknowledged(call); err != nil {
		cl.partial = true
		return grant{}, cl.refused(err)
	}
	t, sent := cl.terms, call.Sent
	g := grant{sent, t.trustUntil(sent, t.firstLease(), time.Time{}), sent.Add(t.ttl / 3), fence}
	if !time.Now().Before(g.validUntil) {
		took := time.Since(sent).Round(time.Millisecond)
		return grant{}, cl.refused(fmt.Errorf("%w: it took %v to answer, too long for a lease of %v", ErrUnavailable, took, t.firstLease()))
	}
	return g, nil
}

// startOver gives back a partial grant, which would keep others out for nothing.
// Nothing may follow a token's release, so the claim goes on under a new one.
func (cl *claim) startOver(ctx context.Context) error {
	token, err := cl.token.successor()
	if err != nil {
		return err
	}
	// If the release fails, the grant expires. If it is interrupted, withdraw sends it again.
	call := cl.release()
	if err := await(ctx, call, cl.client.start(call), cl.client.closing, cl.obstacle); err != nil {
		return err
	}
	cl.token, cl.mayHold, cl.partial, cl.stragglers = token, false, false, nil
	return nil
}

func (cl *claim) release() *pipe.Call {
	if cl.stragglers != nil {
		cl.stragglers.Abandon()
	}
	return releaseCall(cl.name, cl.token, time.Time{})
}

// withdraw ends a failed claim. One release, in the background, gives up its
// place or whatever it has won, so a hand-off cannot slip in between.
func (cl *claim) withdraw(ctx context.Context) {
	c := cl.client
	if !cl.mayHold && cl.unfinished == nil {
		c.busy.Done()
		return
	}
	go func() {
		defer c.busy.Done()
		// The release follows the outcome, so that it cannot overtake the request.
		if call := cl.unfinished; call != nil {
			cl.outcome.wait()
			if !cl.mayHold && !cl.terms.quorum && call.Err != nil && call.UnsureSince.IsZero() {
				return
			}
		}
		call := cl.release()
		c.start(call).wait()
		if err := ownerReply(call); err != nil && !errors.Is(err, ErrLost) {
			c.report.warn(ctx, "an abandoned acquire may hold its lock until it expires", failed("release", cl.name, err))
		}
	}()
}

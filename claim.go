package lualock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/clock"
	"github.com/lualock/lualock/internal/protocol"
)

// claim is one caller's attempt to get a lock, from its first request until it
// becomes a Lock or is withdrawn. The caller's goroutine owns it. Its requests
// carry one token, so a repeated one finds its own grant and not a rival's.
type claim struct {
	client *Client
	verb   string // "acquire" or "resume", for errors
	name   string
	terms  *terms
	group  *Group // nil unless it is one of an AcquireAll
	start  time.Time

	token Token
	scope *protocol.Scope // of every request under this token, except its release
	state claimState
	// inDoubt is true if we do not know what an attempt did. It may yet run, even after a withdrawal.
	inDoubt bool
	// oldToken was granted the lock, and may still have a place in the queue; see moveToNewToken.
	oldToken Token

	// detached is the hold that a Resume asks for, and nil for an acquire.
	detached *protocol.Detached

	obstacle error // what the latest request met, to explain a wait that runs out
	// behindOwnHold is true if the latest refusal was due to a hold that the caller's context comes from.
	behindOwnHold bool
	waiting       bool // Stats counts it
	warned        bool // of behindOwnHold
	// lateState waits for the request that an abandoned claim left behind, and
	// returns the state that the claim would have had if it had waited.
	lateState func() claimState
}

// claimState is what the server may have under a claim's token. It only moves
// down this list, until the claim is given back.
type claimState int

const (
	// untouched: the server has nothing, so there is nothing to clean up.
	untouched claimState = iota
	// stray: a quorum has refused for good, and only a minority can have granted. That keeps nobody out.
	stray
	// present: the server may have a hold or a place. Asking again finds it.
	present
	// partial: a grant may be on too few servers, as after any refusal by a quorum, or
	// come late from an old token. Withdraw it before asking again.
	partial
	// abandoned: the caller stopped waiting for a request. The claim can only be withdrawn.
	abandoned
)

// stateFor gives the least state of a claim whose request has left that footprint.
var stateFor = [...]claimState{
	protocol.NoFootprint: untouched, protocol.StrayGrant: stray, protocol.HoldOrPlace: present, protocol.PartialGrant: partial,
}

// grant is a lease that the server has confirmed.
type grant struct {
	sent       time.Time
	validUntil time.Time
	renewAt    time.Time
	fence      int64
}

// newClaim returns a claim that counts in c.busy until it is withdrawn, or its Lock ends. It returns
// a value, so that the claim can stay on the caller's stack.
func (c *Client) newClaim(verb, name string, t *terms) (claim, error) {
	token, err := newToken(t.label)
	if err != nil {
		return claim{}, failed(verb, name, err)
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.isClosing() {
		return claim{}, failed(verb, name, ErrClosed)
	}
	c.busy.Add(1)
	return claim{client: c, verb: verb, name: name, terms: t, start: time.Now(), token: token, scope: new(protocol.Scope)}, nil
}

func (cl *claim) claimant() protocol.Claimant {
	t := cl.terms
	return protocol.Claimant{
		Name: cl.name, Token: string(cl.token), Lease: t.firstLease(),
		Shared: t.shared, Limit: t.limit, Fence: t.fence, Replicas: t.replicas,
	}
}

// send awaits a call that was made in the claim's scope, and moves the claim's
// state on. footprint tells what a result may have left under the token.
func send[A any](ctx context.Context, cl *claim, call *protocol.Call[A], footprint func(protocol.Result[A]) protocol.Footprint) protocol.Result[A] {
	if err := cl.client.stopReason(ctx, cl.obstacle); err != nil {
		return protocol.Result[A]{Err: err}
	}
	before := cl.state
	result, late := await(ctx, cl.client.closing, cl.scope, call, cl.obstacle)
	if late != nil {
		cl.state = abandoned
		cl.lateState = func() claimState { return max(before, stateFor[footprint(late())]) }
		return result
	}
	cl.state, cl.inDoubt = max(before, stateFor[footprint(result)]), cl.inDoubt || result.InDoubt()
	if result.Err != nil {
		cl.obstacle = result.Err
	}
	return result
}

func (cl *claim) refused(obstacle error) error {
	cl.obstacle = obstacle
	return obstacle
}

// accept takes up a grant, unless it has come too late to be trusted.
func (cl *claim) accept(r protocol.Result[protocol.Verdict]) (grant, error) {
	t := cl.terms
	g := grant{
		sent:       r.Sent,
		validUntil: t.trustUntil(r.Sent, t.firstLease(), time.Time{}),
		renewAt:    r.Sent.Add(t.ttl / 3),
		fence:      r.Answer.Fence,
	}
	if err := cl.checkInTime(g); err != nil {
		return grant{}, err
	}
	return g, nil
}

func (cl *claim) checkInTime(g grant) error {
	if clock.Before(time.Now(), g.validUntil) {
		return nil
	}
	took := time.Since(g.sent).Round(time.Millisecond)
	return cl.refused(fmt.Errorf("%w: it took %v to answer, too long for a lease of %v", ErrUnavailable, took, cl.terms.firstLease()))
}

// startOver gives back a partial grant, which would keep others out for nothing.
// If that fails, it goes on all the same, since the grant expires.
func (cl *claim) startOver(ctx context.Context) error {
	err := cl.withdrawAndWait(ctx)
	if err != nil && (errors.Is(err, ErrClosed) || errors.Is(err, ctx.Err())) {
		return err
	}
	cl.warnIfNotWithdrawn(ctx, err)
	return cl.takeNewToken()
}

// withdrawAndWait withdraws the claim's tokens and waits for the answer. That request may reach a server
// late, where it would undo whatever the token had won since. So nothing more is asked for under it.
// After an error the state is as it was, so withdraw sends the request again.
func (cl *claim) withdrawAndWait(ctx context.Context) (err error) {
	cl.scope.Cancel()
	scope := new(protocol.Scope)
	for _, call := range cl.withdrawals(scope) {
		result, late := await(ctx, cl.client.closing, scope, &call, cl.obstacle)
		if late != nil {
			return result.Err
		}
		err = cmp.Or(err, result.Err)
	}
	if err == nil {
		cl.state = untouched
	}
	return err
}

func (cl *claim) takeNewToken() error {
	token, err := cl.token.successor()
	if err == nil {
		cl.oldToken, cl.token, cl.scope, cl.state = "", token, new(protocol.Scope), untouched
	}
	return err
}

// finish turns a claim that has won into a Lock, and withdraws one that has failed with err.
func (cl *claim) finish(ctx context.Context, g grant, err error) (*Lock, error) {
	l, err := cl.conclude(ctx, g, err)
	switch {
	case err == nil:
	case cl.state == untouched:
		cl.client.busy.Done()
	default:
		failedClaim := *cl // the original is on the caller's stack
		go failedClaim.withdraw(ctx)
	}
	return l, err
}

// conclude is finish for a caller that withdraws a failed claim itself, and so takes it out of c.busy.
func (cl *claim) conclude(ctx context.Context, g grant, err error) (*Lock, error) {
	if cl.waiting {
		cl.client.contended.waiting.Add(-1)
	}
	if err != nil && cl.behindOwnHold {
		err = fmt.Errorf("%w; %w", err, errOwnHold)
	}
	if err == nil {
		var l *Lock
		if l, err = cl.client.hold(ctx, cl, g); err == nil {
			return l, nil
		}
	}
	err = failed(cl.verb, cl.name, err)
	cl.client.report.emit(ctx, Event{Kind: EventAcquire, Name: cl.name, Token: cl.token, Start: cl.start, Err: err})
	return nil, err
}

// withdraw ends a claim that has not become a Lock. One request gives up the place or the
// hold, whichever the token has, so a hand-off cannot slip in between.
func (cl *claim) withdraw(ctx context.Context) {
	defer cl.client.busy.Done()
	if cl.stopAsking() == untouched {
		return
	}
	for _, call := range cl.withdrawals(nil) {
		cl.warnIfNotWithdrawn(ctx, call.Do().Err)
	}
}

// stopAsking cancels the claim's requests, and returns the state that they have left.
// It waits for an abandoned one, so that a withdrawal cannot overtake it.
func (cl *claim) stopAsking() claimState {
	cl.scope.Cancel()
	if cl.state == abandoned {
		return cl.lateState()
	}
	return cl.state
}

// warnIfNotWithdrawn logs a withdrawal that has failed with err, unless err is nil.
func (cl *claim) warnIfNotWithdrawn(ctx context.Context, err error) {
	if err != nil && cl.state != stray {
		cl.client.warn(ctx, cl.group, "an abandoned acquire may hold its lock until it expires", failed("release", cl.name, err))
	}
}

// withdrawals returns a request for each of the claim's tokens. An old token comes first,
// or a late move could slip the hold to the new one after that was withdrawn.
func (cl *claim) withdrawals(scope *protocol.Scope) (calls []protocol.Call[bool]) {
	store := cl.client.store
	if cl.oldToken != "" {
		calls = append(calls, store.Withdraw(protocol.WithdrawRequest{Scope: scope, Name: cl.name, Token: string(cl.oldToken)}))
	}
	return append(calls, store.Withdraw(cl.withdrawal(scope)))
}

func (cl *claim) withdrawal(scope *protocol.Scope) protocol.WithdrawRequest {
	req := protocol.WithdrawRequest{Scope: scope, Name: cl.name, Token: string(cl.token)}
	if cl.detached != nil {
		req.Detached = *cl.detached
	}
	return req
}

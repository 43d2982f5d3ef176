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

// claim is one caller's effort to get a lock, from its first request until it becomes a Lock or is withdrawn. The
// caller's goroutine owns it. All its requests carry the same token, so a repeated request can recognise a grant
// that an earlier one won.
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
	// inDoubt is true if we do not know what one of the attempts did. That attempt may still run, even after a withdrawal.
	inDoubt bool
	// oldToken is empty, or is an earlier token that was granted the lock and may still have a place in the queue. See
	// moveToNewToken.
	oldToken Token

	// detached is the hold that a Resume asks for, and nil for an acquire.
	detached *protocol.Detached

	obstacle error // the latest refusal or outage, which explains a wait that runs out
	// behindOwnHold is true if the latest refusal was due to a hold that the caller's context comes from.
	behindOwnHold bool
	waiting       bool // the claim is counted in Stats.Waiting
	warned        bool // the warning about behindOwnHold has been logged
	// lateState is set when the claim is abandoned. It waits for the result of the abandoned request, and returns
	// the state that the claim would have had if the caller had waited.
	lateState func() claimState
}

// claimState says what the server may have under a claim's token, and so what a failed claim must clean up. The
// state only moves down this list. It returns to untouched when the token is withdrawn or replaced.
type claimState int

const (
	// untouched: the server has nothing, so there is nothing to clean up.
	untouched claimState = iota
	// stray: a majority of a quorum has refused permanently. A minority may have granted the lock, but that keeps nobody out.
	stray
	// present: the server may have a hold or a place. Another request with the same token will find it.
	present
	// partial: the token may have a grant on too few servers, as after any refusal by a quorum. Or a delayed move
	// from an old token may still bring it one. The token must be withdrawn before the claim asks again.
	partial
	// abandoned: the caller stopped waiting for a request. The claim can only be withdrawn.
	abandoned
)

// stateFor maps the footprint of a request to the lowest state that the claim can be in afterwards.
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

// newClaim returns a claim, which is counted in c.busy until it is withdrawn or its Lock ends. It returns a value
// and not a pointer, so that the claim can stay on the caller's stack.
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

// send sends a call that was made in the claim's scope, waits for the result, and updates the claim's state.
// footprint says what a result may have left on the server under the token.
func send[A any](
	ctx context.Context, cl *claim, call *protocol.Call[A], footprint func(protocol.Result[A]) protocol.Footprint,
) protocol.Result[A] {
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

// refused records obstacle as the claim's latest, and returns it.
func (cl *claim) refused(obstacle error) error {
	cl.obstacle = obstacle
	return obstacle
}

// accept turns the server's yes into a grant. It fails if the answer came so late that the lease cannot be trusted.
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

// startOver withdraws the claim's token and takes a new one. It is for a claim that may have a grant which it cannot use, and
// which would keep others out. If the withdrawal fails, the claim still continues, since that grant will expire.
func (cl *claim) startOver(ctx context.Context) error {
	err := cl.withdrawAndWait(ctx)
	if errors.Is(err, ErrClosed) || isContextEnd(ctx, err) {
		return err
	}
	cl.warnIfNotWithdrawn(ctx, err)
	return cl.takeNewToken()
}

// withdrawAndWait withdraws the claim's tokens and waits for the answer. After an error the claim's state is
// unchanged, so a later call of withdraw sends the request again.
//
// The claim must not ask for the lock under these tokens again. An attempt of the withdrawal may reach a server
// late, and would undo whatever the token had won since.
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

// finish turns a claim that has won into a Lock. If the claim has failed with err, finish withdraws it in the background.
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

// conclude is finish without the withdrawal. After an error the caller must withdraw the claim, which also takes it
// out of c.busy.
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

// withdraw ends a claim that has not become a Lock. A single request removes the token's place or its hold,
// whichever it has. With two requests, a hand-off could turn the place into a hold between them.
func (cl *claim) withdraw(ctx context.Context) {
	defer cl.client.busy.Done()
	if cl.stopAsking() == untouched {
		return
	}
	for _, call := range cl.withdrawals(nil) {
		cl.warnIfNotWithdrawn(ctx, call.Do().Err)
	}
}

// stopAsking cancels the claim's requests, and returns the state that they have left. It waits for the result of an
// abandoned request, so that the withdrawal cannot overtake that request.
func (cl *claim) stopAsking() claimState {
	cl.scope.Cancel()
	if cl.state == abandoned {
		return cl.lateState()
	}
	return cl.state
}

// warnIfNotWithdrawn logs that a withdrawal has failed, unless err is nil. A stray grant keeps nobody out, so it
// gets no warning.
func (cl *claim) warnIfNotWithdrawn(ctx context.Context, err error) {
	if err != nil && cl.state != stray {
		cl.client.warn(ctx, cl.group, "an abandoned acquire may hold its lock until it expires", failed("release", cl.name, err))
	}
}

// withdrawals returns a request for each of the claim's tokens. The old token must come first. Otherwise a delayed
// move could pass the hold from the old token to the new one, after the new one was withdrawn.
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

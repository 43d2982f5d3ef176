package lualock

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/pipe"
)

// minStragglerWait is the least time that the rest of a quorum is given once a
// majority has answered and disagrees. A server that hangs must not stall the
// call, and one that is merely last must not lose it.
const minStragglerWait = 50 * time.Millisecond

// ballot counts the servers' answers to one call, and finishes it.
type ballot struct {
	call              *pipe.Call
	servers, majority int
	began             time.Time

	mu       sync.Mutex              // guards the rest, and the call until it is decided
	answers  map[answer][]*pipe.Call // in order of arrival
	answered int
	faults   []error
	decided  bool
}

// answer is what a reply comes to. The zero value is a refusal, or a lock that is free.
type answer struct {
	yes    bool
	holder Token // of an inspection
}

func newBallot(call *pipe.Call, servers int) *ballot {
	return &ballot{call: call, servers: servers, majority: servers/2 + 1, began: time.Now(), answers: map[answer][]*pipe.Call{}}
}

func (b *ballot) count(vote *pipe.Call) {
	b.mu.Lock()
	if vote.Err != nil {
		b.faults = append(b.faults, vote.Err)
	} else {
		a := answerOf(vote)
		b.answers[a] = append(b.answers[a], vote)
		b.answered++
	}
	hasQuorum := vote.Err == nil && b.answered == b.majority
	b.mu.Unlock()
	// A renewal has nothing to lose by waiting for the last server.
	if !b.settle(false) && hasQuorum && b.call.Script != extendScript {
		time.AfterFunc(max(minStragglerWait, 2*time.Since(b.began)), func() { b.settle(true) })
	}
}

// settle finishes the call once it is decided, and reports whether it is.
func (b *ballot) settle(timeIsUp bool) bool {
	b.mu.Lock()
	before := b.decided
	now := before || b.decide(timeIsUp)
	b.decided = now
	b.mu.Unlock()
	if now && !before {
		b.call.Done()
	}
	return now
}

// decide sets the call's outcome, if there is one yet.
func (b *ballot) decide(timeIsUp bool) bool {
	tolerated := b.servers - b.majority
	var leader []*pipe.Call // the most common answer other than a refusal
	for a, votes := range b.answers {
		if a.yes && len(votes) > len(leader) {
			leader = votes
		}
	}
	refusals := b.answers[answer{}]
	switch {
	case len(leader) >= b.majority:
		b.adopt(leader)
	case len(refusals) > tolerated:
		b.adopt(refusals)
	case len(b.faults) > tolerated:
		b.fail()
	case !timeIsUp && b.answered+len(b.faults) < b.servers:
		return false

	// A majority has answered and is split.
	case b.call.Script == extendScript:
		b.fail()
	case b.call.Script == acquireScript, b.call.Script == resumeScript:
		b.adopt(refusals)
	default:
		b.adopt(leader) // after a release, a majority is rid of the token
	}
	return true
}

// adopt counts the lease from the earliest request, whose server expires it first.
func (b *ballot) adopt(votes []*pipe.Call) {
	b.call.Reply, b.call.Sent = votes[0].Reply, votes[0].Sent
	if b.call.Script == releaseScript && answerOf(votes[0]).yes {
		b.call.Reply = int64(1)
	}
	for _, vote := range votes {
		if vote.Sent.Before(b.call.Sent) {
			b.call.Sent = vote.Sent
		}
	}
}

// fail reports a permanent fault only if such faults alone rule out a majority.
func (b *ballot) fail() {
	var permanent []error
	for _, fault := range b.faults {
		if !errors.Is(fault, ErrUnavailable) {
			permanent = append(permanent, fault)
		}
	}
	if len(permanent) > b.servers-b.majority {
		b.call.Err = permanent[0]
		return
	}
	b.call.Err = fmt.Errorf("%w: no majority of the %d servers, as %d failed, one with: %s",
		ErrUnavailable, b.servers, len(b.faults), b.faults[0].Error())
}

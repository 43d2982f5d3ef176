package quorum

import (
	"slices"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// askAll returns a call that sends a request to every member and counts their votes. prepare makes one member's
// call, in the Scope that it is given.
func askAll[A any](
	q *Store, scope *protocol.Scope, r rules[A], prepare func(protocol.Store, *protocol.Scope) protocol.Call[A],
) protocol.Call[A] {
	return protocol.NewCall(func(done func(protocol.Result[A])) {
		b := &ballot[A]{rules: r, members: len(q.members), awaited: slices.Clone(q.members), began: time.Now(), done: done}
		q.addUnderway(len(q.members))
		for _, member := range q.members {
			// Each member gets a child Scope. Cancelling the caller's Scope cancels the children. But a member's
			// fault is recorded only in its child, since one member's outage is not an outage of the quorum.
			call := prepare(member.Store, scope.Child())
			call.Start(func(result protocol.Result[A]) {
				member.finished(b.began, result.Err)
				b.add(member, result)
				q.addUnderway(-1)
			})
		}
	})
}

// ballot collects the members' results for one request, and gives the quorum's
// result as soon as the votes allow. Later results change nothing.
type ballot[A any] struct {
	rules   rules[A]
	members int
	began   time.Time
	done    func(protocol.Result[A])

	mu       sync.Mutex // guards the rest
	votes    []vote     // in order of arrival
	answers  []A        // one for each vote
	answered int        // how many votes are not faults
	awaited  []*member  // those that have not voted
	inDoubt  bool       // a member may have made a change that its vote does not show
	decided  bool
}

func (b *ballot[A]) add(from *member, result protocol.Result[A]) {
	v := vote{sent: result.Sent, fault: result.Err}
	if v.fault == nil {
		v.choice = b.rules.choose(result)
		v.guessed = b.rules.isGuess != nil && b.rules.isGuess(result)
	}
	b.mu.Lock()
	b.votes, b.answers = append(b.votes, v), append(b.answers, result.Answer)
	b.awaited = slices.DeleteFunc(b.awaited, func(m *member) bool { return m == from })
	b.inDoubt = b.inDoubt || result.InDoubt()
	if v.fault == nil {
		b.answered++
	}
	completesMajority := v.fault == nil && b.answered == majorityOf(b.members)
	onlyAbsent := b.rules.skipsAbsent && b.answered >= majorityOf(b.members) &&
		!slices.ContainsFunc(b.awaited, func(m *member) bool { return !m.isAbsent() })
	b.mu.Unlock()
	if !b.settle(onlyAbsent) && completesMajority && b.rules.stragglerWait != nil {
		time.AfterFunc(b.rules.stragglerWait(time.Since(b.began)), b.stopWaiting)
	}
}

// stopWaiting decides a split vote without the members that have not answered.
func (b *ballot[A]) stopWaiting() {
	b.mu.Lock()
	if !b.decided {
		for _, late := range b.awaited {
			late.miss()
		}
	}
	b.mu.Unlock()
	b.settle(true)
}

// settle calls done if the votes now decide the request, and reports whether it is decided.
func (b *ballot[A]) settle(timeIsUp bool) bool {
	b.mu.Lock()
	if b.decided {
		b.mu.Unlock()
		return true
	}
	d, decided := count(b.votes, b.members, b.rules.onSplit, timeIsUp)
	b.decided = decided
	answers, inDoubt := b.answers, b.inDoubt
	b.mu.Unlock()
	if !decided {
		return false
	}

	result := protocol.Result[A]{Err: d.err, Attempts: protocol.Attempts{Sent: d.sent, MayHaveWritten: inDoubt}}
	if d.outcome != unknown {
		result.Answer = answers[d.deciding]
	}
	if b.rules.conclude != nil {
		result.Answer = b.rules.conclude(result.Answer, d.outcome, answers)
	}
	b.done(result)
	return true
}

package quorum

import (
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// rules say how one kind of request is voted on.
type rules[A any] struct {
	// choose reads a member's answer as a vote. It is not called for a fault.
	choose func(protocol.Result[A]) choice
	// isGuess, if set, reports whether the vote is inferred from a lost reply.
	isGuess func(protocol.Result[A]) bool
	// onSplit is the outcome if a majority has answered, but no majority agrees.
	onSplit outcome
	// stragglerWait, if set, returns how much longer a split vote waits for the remaining members, given the time
	// since the request began. If it is nil, the vote waits until every member has answered or failed.
	stragglerWait func(elapsed time.Duration) time.Duration
	// skipsAbsent says that a split vote does not wait at all for members that are absent. See member.
	skipsAbsent bool
	// conclude, if set, builds the quorum's answer from that of the deciding member. answer is zero if the outcome
	// is unknown. all has every member's answer so far.
	conclude func(answer A, o outcome, all []A) A
}

const minStragglerWait = 50 * time.Millisecond

// An acquire with a split vote is refused. Whatever the outcome, some members may have granted the lock. So the
// caller must withdraw the token, unless it ends up holding the lock.
var acquiring = rules[protocol.Verdict]{
	choose:  func(r protocol.Result[protocol.Verdict]) choice { return choice{yes: r.Answer.Granted} },
	onSplit: no,
	// A member that hangs must not stall an acquire, but one that is only a little slower must still be counted. An
	// acquire can safely say no without every answer, since the caller only has to try again.
	stragglerWait: func(elapsed time.Duration) time.Duration { return max(minStragglerWait, 2*elapsed) },
	skipsAbsent:   true,
	conclude: func(v protocol.Verdict, _ outcome, _ []protocol.Verdict) protocol.Verdict {
		v.Partial = true
		return v
	},
}

// A resume is a vote on who has the lock afterwards. It is refused only if a majority names the same other holder, or finds no
// holder. If the members name different holders, those may be racing resumes, which will all give the hold back.
//
// On the members where a resume has won, the hold lasts only for the new lease. So a split vote waits no longer than limit.
func resuming(limit time.Duration) rules[protocol.Verdict] {
	return rules[protocol.Verdict]{
		choose: func(r protocol.Result[protocol.Verdict]) choice {
			holder := r.Answer.Holder.Token // empty in a grant
			return choice{yes: r.Answer.Granted || holder != "", holder: holder}
		},
		onSplit:       unknown,
		stragglerWait: func(elapsed time.Duration) time.Duration { return limit - elapsed },
		conclude: func(v protocol.Verdict, o outcome, all []protocol.Verdict) protocol.Verdict {
			v.Partial = true
			for _, other := range all {
				if o == unknown && other.Holder.Token != "" {
					v.Holder = other.Holder // so that the caller can tell a race from an outage
				}
				if other.OldExpiry.After(v.OldExpiry) {
					v.OldExpiry = other.OldExpiry
				}
			}
			return v
		},
	}
}

// A split extension shows neither that the hold is ours nor that it is lost.
// The holder keeps its old deadline, and tries again.
var extending = rules[bool]{
	choose:  func(r protocol.Result[bool]) choice { return choice{yes: r.Answer} },
	onSplit: unknown,
}

// A split release is also unknown. The member that failed may have had our token, or a rival's.
func releasing(trustedUntil time.Time) rules[bool] {
	freed := func(r protocol.Result[bool]) bool { return protocol.Freed(r, trustedUntil) }
	if trustedUntil.IsZero() {
		freed = protocol.MayHaveFreed
	}
	return rules[bool]{
		choose:  func(r protocol.Result[bool]) choice { return choice{yes: freed(r)} },
		isGuess: func(r protocol.Result[bool]) bool { return freed(r) && !r.Answer },
		onSplit: unknown,
		// A member's yes may be inferred from a lost reply. Its own answer is then false, so the outcome is used instead.
		conclude: func(_ bool, o outcome, _ []bool) bool { return o == yes },
	}
}

// A hold is back with its old token if a majority says so. The hold may never have been on every member, so a split
// vote waits a little for the remaining ones. If the vote stays split, the answer is false and there is no error.
var givingBack = rules[bool]{
	choose:        func(r protocol.Result[bool]) choice { return choice{yes: r.Answer} },
	onSplit:       no,
	stragglerWait: acquiring.stragglerWait,
	skipsAbsent:   true,
}

// A split inspection shows the holder that most members name.
var inspecting = rules[protocol.State]{
	choose: func(r protocol.Result[protocol.State]) choice {
		if len(r.Answer.Holders) == 0 {
			return choice{}
		}
		return choice{yes: true, holder: r.Answer.Holders[0].Token}
	},
	onSplit: yes,
}

// anyAnswer is for a request that is done once a majority has answered, so it cannot split.
func anyAnswer[A any]() rules[A] {
	return rules[A]{choose: func(protocol.Result[A]) choice { return choice{yes: true} }}
}

package quorum

import (
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// rules say how one kind of request is voted on.
type rules[A any] struct {
	// choose reads a member's answer as a vote. It is not called for a fault.
	choose func(protocol.Result[A]) choice
	// isGuess, if set, reports whether that vote rests on a lost reply.
	isGuess func(protocol.Result[A]) bool
	// onSplit is the outcome if a majority has answered, but no majority agrees.
	onSplit outcome
	// stragglerWait, if set, is how much longer a split waits for the other members, given
	// the time that has passed. Otherwise it waits until each has answered or failed.
	stragglerWait func(elapsed time.Duration) time.Duration
	// skipsAbsent says that a split does not wait at all for members that were missed lately.
	skipsAbsent bool
	// conclude, if set, makes the quorum's answer out of the deciding member's, which is
	// the zero answer if the outcome is unknown. all has every member's answer so far.
	conclude func(answer A, o outcome, all []A) A
}

const minStragglerWait = 50 * time.Millisecond

// A split acquire is refused. Whatever the outcome, the members need not
// agree, so the caller must withdraw the token unless it takes up the grant.
var acquiring = rules[protocol.Verdict]{
	choose:  func(r protocol.Result[protocol.Verdict]) choice { return choice{yes: r.Answer.Granted} },
	onSplit: no,
	// A member that hangs must not stall an acquire, and one that is merely last must still be
	// heard. Only an acquire may say no without knowing, since that costs nothing but a turn.
	stragglerWait: func(elapsed time.Duration) time.Duration { return max(minStragglerWait, 2*elapsed) },
	skipsAbsent:   true,
	conclude: func(v protocol.Verdict, _ outcome, _ []protocol.Verdict) protocol.Verdict {
		v.Partial = true
		return v
	},
}

// A resume is a vote on who has the lock afterwards. It is refused only if a majority has one
// other holder, or none. Different holders may be racing resumes, which will all give the hold back.
// The part that a resume has taken lasts only for its lease, so a split waits for limit at most.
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
					v.Holder = other.Holder // it tells a race from an outage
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

// A split release is the same: the member that failed may have had the token, or a rival's.
func releasing(trustedUntil time.Time) rules[bool] {
	freed := func(r protocol.Result[bool]) bool { return protocol.Freed(r, trustedUntil) }
	if trustedUntil.IsZero() {
		freed = protocol.MayHaveFreed
	}
	return rules[bool]{
		choose:  func(r protocol.Result[bool]) choice { return choice{yes: freed(r)} },
		isGuess: func(r protocol.Result[bool]) bool { return freed(r) && !r.Answer },
		onSplit: unknown,
		// A member's yes may rest on a lost reply, and its own answer is then false.
		conclude: func(_ bool, o outcome, _ []bool) bool { return o == yes },
	}
}

// A hold is back with its old token if a majority says so. It may never have been on every
// member, so a split waits a little for the rest. One that stays split is no fault.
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

package quorum

import "github.com/lualock/lualock/internal/protocol"

// rules say how one kind of request is voted on.
type rules[A any] struct {
	// choose reads a member's answer as a vote. It is not called for a fault.
	choose func(protocol.Result[A]) choice
	// onSplit is the outcome if a majority has answered, but no majority agrees.
	onSplit outcome
	// conclude, if set, makes the quorum's answer out of the deciding member's.
	// If the outcome is unknown, it is given the zero answer.
	conclude func(answer A, o outcome) A
}

// A split acquire or resume is refused. Whatever the outcome, the members need
// not agree, so the caller must release the token unless it takes up the grant.
var claiming = rules[protocol.Verdict]{
	choose:  func(r protocol.Result[protocol.Verdict]) choice { return choice{yes: r.Answer.Granted} },
	onSplit: no,
	conclude: func(v protocol.Verdict, _ outcome) protocol.Verdict {
		v.Partial = true
		return v
	},
}

// A split extension shows neither that the hold is ours nor that it is lost.
// The holder keeps its old deadline, and tries again.
var extending = rules[bool]{
	choose:  func(r protocol.Result[bool]) choice { return choice{yes: r.Answer} },
	onSplit: unknown,
}

// A split release counts as done, since a majority no longer has the token.
var releasing = rules[bool]{
	choose:   func(r protocol.Result[bool]) choice { return choice{yes: protocol.MayHaveFreed(r)} },
	onSplit:  yes,
	conclude: func(_ bool, o outcome) bool { return o == yes },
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

// Any answer to a ping is a yes, so it cannot split.
var pinging = rules[struct{}]{
	choose: func(protocol.Result[struct{}]) choice { return choice{yes: true} },
}

package quorum

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

// choice is a member's answer, reduced to what the vote is about. Two members agree if their choices are equal. The
// zero choice is no: a refusal, or a lock that is free.
type choice struct {
	yes    bool
	holder string // the holder that an inspection or a resume found
}

// vote is one member's choice, or the fault that kept it from making one.
type vote struct {
	choice
	guessed bool      // the choice is inferred from a lost reply, and is not what the member answered
	sent    time.Time // when the answered request was sent
	fault   error
}

func (v vote) isNo() bool { return v.fault == nil && !v.yes }

type outcome int

const (
	unknown outcome = iota // members have failed, or they disagree
	yes
	no
)

// decision is what the votes add up to.
type decision struct {
	outcome  outcome
	deciding int       // the index of the vote whose answer is returned as the quorum's
	sent     time.Time // the earliest among the votes that agree with it
	err      error     // set in place of deciding and sent, if the outcome is unknown
}

func majorityOf(members int) int { return members/2 + 1 }

// count decides a request from the votes that have come so far, or reports false
// if it needs more. timeIsUp says not to wait for the rest, and may be set only
// once a majority has answered. It is a pure function.
func count(votes []vote, members int, onSplit outcome, timeIsUp bool) (decision, bool) {
	var faults []error
	var leader choice // the most common yes
	support := map[choice]int{}
	// A guessed yes counts only when all members have voted and none has said no. A no is a sign that the hold was
	// lost, and a guess must not outvote it.
	countGuesses := len(votes) == members && !slices.ContainsFunc(votes, vote.isNo)
	for _, v := range votes {
		if v.fault != nil {
			faults = append(faults, v.fault)
			continue
		}
		if v.guessed && !countGuesses {
			continue
		}
		support[v.choice]++
		if v.yes && (!leader.yes || support[v.choice] > support[leader]) {
			leader = v.choice
		}
	}

	spare := members - majorityOf(members) // how many members can fail or disagree while a majority remains
	result := onSplit
	switch {
	case leader.yes && support[leader] >= majorityOf(members):
		result = yes
	case support[choice{}] > spare:
		result = no
	case len(faults) > spare:
		result = unknown
	case len(votes) < members && !timeIsUp:
		return decision{}, false
	}
	switch result {
	case yes:
		return adopt(votes, yes, leader), true
	case no:
		return adopt(votes, no, choice{}), true
	default:
		return decision{err: explain(faults, members)}, true
	}
}

// adopt builds the decision from the votes that made the winning choice. A lease counts from the earliest of their
// requests, since the key may expire first on that member.
func adopt(votes []vote, o outcome, winner choice) decision {
	d := decision{outcome: o, deciding: -1}
	for i, v := range votes {
		switch {
		case v.fault != nil || v.choice != winner:
		case d.deciding < 0:
			d.deciding, d.sent = i, v.sent
		case v.sent.Before(d.sent):
			d.sent = v.sent
		}
	}
	return d
}

// explain returns the error for a vote with an unknown outcome. The error is permanent only if the permanent faults
// alone rule out a majority. Otherwise it is ErrUnavailable, since a later request may succeed.
func explain(faults []error, members int) error {
	if len(faults) == 0 {
		return fmt.Errorf("%w: no majority of the %d servers agrees on who has the lock", protocol.ErrUnavailable, members)
	}
	var permanent []error
	for _, fault := range faults {
		if !errors.Is(fault, protocol.ErrUnavailable) {
			permanent = append(permanent, fault)
		}
	}
	if len(permanent) > members-majorityOf(members) {
		return permanent[0]
	}
	// Only the text of a member's fault is kept, so that the error matches nothing but ErrUnavailable.
	return fmt.Errorf("%w: no majority of the %d servers, as %d failed, one with: %s",
		protocol.ErrUnavailable, members, len(faults), faults[0].Error())
}

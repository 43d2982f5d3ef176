package quorum

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/protocol"
)

var (
	errDown   = fmt.Errorf("%w: connection refused", protocol.ErrUnavailable)
	errDenied = errors.New("WRONGPASS")
)

// votesOf reads one vote from each letter: y for yes, n for no, a and b for two
// holders, g for a guessed yes, x for a member that is down, and p for a permanent fault.
func votesOf(letters string) (votes []vote) {
	for _, letter := range letters {
		votes = append(votes, map[rune]vote{
			'y': {choice: choice{yes: true}},
			'n': {},
			'g': {choice: choice{yes: true}, guessed: true},
			'a': {choice: choice{yes: true, holder: "a"}},
			'b': {choice: choice{yes: true, holder: "b"}},
			'x': {fault: errDown},
			'p': {fault: errDenied},
		}[letter])
	}
	return votes
}

func describe(d decision, decided bool) string {
	switch {
	case !decided:
		return "wait"
	case d.outcome == yes && d.err == nil:
		return fmt.Sprint("yes from ", d.deciding)
	case d.outcome == no && d.err == nil:
		return fmt.Sprint("no from ", d.deciding)
	case d.outcome == unknown && errors.Is(d.err, protocol.ErrUnavailable) && !errors.Is(d.err, errDenied):
		return "unavailable"
	case d.outcome == unknown && errors.Is(d.err, errDenied) && !errors.Is(d.err, protocol.ErrUnavailable):
		return "denied"
	default:
		return fmt.Sprintf("%+v", d)
	}
}

func TestCount(t *testing.T) {
	for _, c := range []struct {
		members  int
		votes    string
		onSplit  outcome
		timeIsUp bool
		want     string
	}{
		// A majority decides at once, whatever a split would mean.
		{1, "y", no, false, "yes from 0"},
		{1, "n", yes, false, "no from 0"},
		{3, "yy", no, false, "yes from 0"},
		{3, "nyy", no, false, "yes from 1"},
		{3, "xyy", unknown, false, "yes from 1"},
		{3, "ynn", yes, false, "no from 1"},
		{5, "ypxyy", no, false, "yes from 0"},

		// Half is no majority, but half is enough to rule one out.
		{2, "y", no, false, "wait"},
		{2, "n", yes, false, "no from 0"},
		{4, "yy", no, false, "wait"},
		{4, "yynn", yes, false, "no from 2"},
		{4, "yyxx", yes, false, "unavailable"},

		// While the members that have not voted could decide it, it waits for them.
		{3, "", no, false, "wait"},
		{3, "y", no, false, "wait"},
		{3, "yn", no, false, "wait"},
		{3, "yx", no, false, "wait"},
		{5, "yynn", no, false, "wait"},

		// A split is decided by the kind of request.
		{3, "ynx", no, false, "no from 1"},
		{3, "nyx", yes, false, "yes from 1"},
		{3, "ynx", unknown, false, "unavailable"},
		{3, "yn", no, true, "no from 1"},
		{3, "ny", yes, true, "yes from 1"},
		{3, "abn", unknown, false, "unavailable"},
		{3, "ab", unknown, true, "unavailable"},
		{5, "yynxx", unknown, false, "unavailable"},

		// A guess counts only once all have voted, and none has said no.
		{3, "yg", unknown, false, "wait"},
		{3, "ygx", unknown, false, "yes from 0"},
		{3, "ggg", unknown, false, "yes from 0"},
		{3, "ygn", unknown, false, "unavailable"},
		{3, "gnn", unknown, false, "no from 1"},
		{5, "ygnyy", unknown, false, "yes from 0"},

		// Inspections agree only if they name the same holder.
		{3, "ab", yes, false, "wait"},
		{3, "abb", yes, false, "yes from 1"},
		{3, "abn", yes, false, "yes from 0"},
		{5, "abbnx", yes, false, "yes from 1"},

		// A fault is permanent only if permanent faults alone rule out a majority.
		{1, "p", no, false, "denied"},
		{3, "xx", no, false, "unavailable"},
		{3, "px", no, false, "unavailable"},
		{3, "ypp", no, false, "denied"},
		{3, "ynp", unknown, false, "unavailable"},
	} {
		if got := describe(count(votesOf(c.votes), c.members, c.onSplit, c.timeIsUp)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestALeaseCountsFromTheEarliestRequestAmongTheYeses(t *testing.T) {
	votes := votesOf("nxyyy")
	for i, second := range []int64{1, 2, 5, 3, 4} {
		votes[i].sent = time.Unix(second, 0)
	}
	if d, _ := count(votes, 5, no, false); !d.sent.Equal(time.Unix(3, 0)) {
		t.Fatalf("the lease counts from second %d, want 3", d.sent.Unix())
	}
}

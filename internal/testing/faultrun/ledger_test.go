//go:build unix

package faultrun

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// A proof is what the proxies saw that could justify a nil from Release.
type proof string

const (
	noProof   proof = ""
	confirmed proof = "the servers said released"
	lostReply proof = "an attempt may have got no answer, and its repeat found the hold gone"
)

type answer int8

const (
	unanswered answer = iota
	freed
	notOwner
	refused
)

// An attempt is one release command that reached a proxy. Each server of a quorum
// is a voter. The servers of any other deployment are one voter together.
type attempt struct {
	voter      int
	answer     answer
	answeredAt instant
}

// A ledger is what one client's proxies saw of its releases and its connections.
// It is a [redistest.Watcher]. mu owns the fields below it, and every attempt.
type ledger struct {
	script script
	strays *strays

	mu       sync.Mutex
	voterOf  map[*redistest.Server]int // has no Sentinel
	attempts map[lualock.Token][]*attempt
	changes  [][]instant // for each voter, in order: when a connection was opened or ended
}

type script struct{ source, hash string }

func readScript(t *testing.T, name string) script {
	source, err := os.ReadFile("../../../scripts/" + name + ".lua")
	must(t, err)
	return script{string(source), fmt.Sprintf("%x", sha1.Sum(source))}
}

// tokenOf reports whether cmd runs the script, and for which token.
func (s script) tokenOf(cmd []string) (lualock.Token, bool) {
	if len(cmd) < 3 || cmd[1] != s.hash && cmd[1] != s.source {
		return "", false
	}
	keys, _ := strconv.Atoi(cmd[2])
	return lualock.Token(cmd[3+keys]), true
}

func newLedger(t *testing.T, d *deployment) *ledger {
	l := &ledger{
		voterOf: map[*redistest.Server]int{}, script: readScript(t, "release"), strays: newStrays(t),
		attempts: map[lualock.Token][]*attempt{}, changes: make([][]instant, len(d.urls)),
	}
	for i, s := range d.data {
		l.voterOf[s] = min(i, len(d.urls)-1)
	}
	return l
}

// addServer is for a deployment whose servers are one voter together.
func (l *ledger) addServer(s *redistest.Server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.voterOf[s] = 0
}

func (l *ledger) ConnectionChanged(s *redistest.Server) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if voter, ok := l.voterOf[s]; ok {
		l.changes[voter] = append(l.changes[voter], now())
		l.strays.connectionChanged()
	}
}

func (l *ledger) Sent(s *redistest.Server, cmd []string) func(reply []byte) {
	calls := harness.Calls(cmd)
	if _, isRelease := l.script.tokenOf(calls[0]); !isRelease {
		return l.strays.sent(cmd)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var attempts []*attempt
	for _, call := range calls {
		token, _ := l.script.tokenOf(call)
		a := &attempt{voter: l.voterOf[s]}
		attempts, l.attempts[token] = append(attempts, a), append(l.attempts[token], a)
	}
	return func(reply []byte) {
		l.mu.Lock()
		defer l.mu.Unlock()
		for i, a := range attempts {
			if a.answer, a.answeredAt = answerOf(reply), now(); len(attempts) > 1 {
				a.answer = mergedAnswerOf(reply, i)
			}
		}
	}
}

// mergedAnswerOf returns one call's answer from the reply to a merged release. Only a success counts, because the
// client sends any other call again by itself.
func mergedAnswerOf(reply []byte, call int) answer {
	if lines := strings.Fields(string(reply)); reply[0] == '*' && lines[1+call] == ":1" {
		return freed
	}
	return refused
}

func answerOf(reply []byte) answer {
	switch {
	case string(reply) == ":1\r\n":
		return freed
	case string(reply) == ":0\r\n":
		return notOwner
	case bytes.Contains(reply, []byte("non local key")):
		return unanswered // a migration stopped the script halfway, so its own answer was lost
	default:
		return refused
	}
}

// proofFor judges the release of token that lasted for call.
func (l *ledger) proofFor(token lualock.Token, call span) proof {
	l.mu.Lock()
	defer l.mu.Unlock()
	yes, perhaps := 0, 0
	for voter, changes := range l.changes {
		var answers [refused + 1]int
		for _, a := range l.attempts[token] {
			switch {
			case a.voter != voter:
			case a.answeredAt > call.Until:
				answers[unanswered]++
			default:
				answers[a.answer]++
			}
		}
		// An attempt that was written to a broken connection never reaches the proxy.
		// All that shows of it is the end of that connection, or the start of the next.
		i, _ := slices.BinarySearch(changes, call.From)
		reconnected := i < len(changes) && changes[i] <= call.Until
		switch {
		case answers[freed] > 0:
			yes++
		case answers[notOwner] > 1, answers[notOwner] == 1 && (answers[unanswered] > 0 || reconnected):
			perhaps++
		}
	}
	switch majority := len(l.changes)/2 + 1; {
	case yes >= majority:
		return confirmed
	case yes+perhaps >= majority:
		return lostReply
	default:
		return noProof
	}
}

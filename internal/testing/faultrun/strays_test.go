//go:build unix

package faultrun

import (
	"slices"
	"sync"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// strays tracks the acquires that were still unanswered when a client reconnected. If such an acquire runs after the
// hold has begun, it can take a revoked lock back. The manual states that limit.
type strays struct {
	script script

	mu      sync.Mutex // owns the rest
	changes int        // how often a connection was opened or ended
	// answeredAt has the time of the answer for each acquire that outlived a change of connection. An acquire that has
	// no answer yet is listed with 0.
	answeredAt map[lualock.Token][]*instant
}

func newStrays(t *testing.T) *strays {
	return &strays{script: readScript(t, "acquire"), answeredAt: map[lualock.Token][]*instant{}}
}

func (s *strays) connectionChanged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes++
}

// sent is like [redistest.Watcher.Sent].
func (s *strays) sent(cmd []string) func(reply []byte) {
	token, isAcquire := s.script.tokenOf(cmd)
	if cmd[0] == "SET" {
		token, isAcquire = lualock.Token(cmd[2]), true
	}
	if !isAcquire {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at, changes := new(instant), s.changes
	s.answeredAt[token] = append(s.answeredAt[token], at)
	return func([]byte) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if *at = now(); s.changes != changes {
			return
		}
		s.answeredAt[token] = slices.DeleteFunc(s.answeredAt[token], func(other *instant) bool { return other == at })
		if len(s.answeredAt[token]) == 0 {
			delete(s.answeredAt, token)
		}
	}
}

// mayHaveRunAfter reports whether a stray with that token was still without an answer at t.
func (s *strays) mayHaveRunAfter(token lualock.Token, t instant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.answeredAt[token], func(at *instant) bool { return *at == 0 || *at > t })
}

func TestOnlyAnAcquireThatOutlivesAReconnectAndTheGrantIsAStray(t *testing.T) {
	for name, c := range map[string]struct {
		events []string
		want   bool
	}{
		"answered":                  {[]string{"answer", "grant"}, false},
		"slow, on one connection":   {[]string{"grant", "answer"}, false},
		"answered before the grant": {[]string{"reconnect", "answer", "grant"}, false},
		"answered after the grant":  {[]string{"reconnect", "grant", "answer"}, true},
		"never answered":            {[]string{"reconnect", "grant"}, true},
	} {
		server := new(redistest.Server)
		d := &deployment{members: members{urls: []string{""}, data: []*redistest.Server{server}}}
		for _, cmd := range [][]string{{"SET", "name", "token", "NX"}, {"EVAL", readScript(t, "acquire").source, "1", "name", "token"}} {
			l, granted := newLedger(t, d), instant(0)
			answered := l.Sent(server, cmd)
			for _, event := range c.events {
				switch event {
				case "answer":
					answered(nil)
				case "reconnect":
					l.ConnectionChanged(server)
				case "grant":
					granted = now()
					for now() == granted {
						continue // a coarse clock would give the next event the same time
					}
				}
			}
			if got := l.strays.mayHaveRunAfter("token", granted); got != c.want {
				t.Errorf("%s, %s: got %v, want %v", name, cmd[0], got, c.want)
			}
		}
	}
}

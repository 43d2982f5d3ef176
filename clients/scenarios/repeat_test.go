//go:build unix

package scenarios

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

const loading = "LOADING Redis is loading the dataset in memory"

// A transientReply is one from the table in docs/protocol.md.
type transientReply struct {
	text string
	lost bool // the script may have run
}

// transientReplies reads the table, so that the list is written down only once.
func (s *scene) transientReplies() (replies []transientReply) {
	page, err := os.ReadFile(filepath.Join(ModuleRoot(), "docs", "protocol.md"))
	OK(s, err)
	_, section, _ := strings.Cut(string(page), "### Transient replies")
	section, _, _ = strings.Cut(section, "\n#")
	quoted := regexp.MustCompile("`([^`]+)`")
	for _, row := range strings.Split(section, "\n") {
		if cells := strings.Split(row, "|"); len(cells) == 5 {
			for _, match := range quoted.FindAllStringSubmatch(cells[1], -1) {
				replies = append(replies, transientReply{match[1], strings.Contains(cells[3], "lost")})
			}
		}
	}
	if len(replies) < 20 {
		s.Fatalf("found only %d transient replies", len(replies))
	}
	return replies
}

// cycle takes, extends and releases the lock. The first attempts at each step get the actions.
func (s *scene) cycle(c *client, actions ...redistest.Action) {
	s.Helper()
	before := len(s.tap.seen())
	s.tap.onNext("acquire", actions...)
	h := c.try(terms{})
	s.holderIs(h.token())
	s.tap.onNext("extend", actions...)
	h.extend(long).succeeds()
	s.leaseIs(long)
	s.tap.onNext("release", actions...)
	h.release().succeeds()
	NoKeys(s, s.server)
	for _, r := range s.tap.seen()[before:] {
		Equal(s, "the token of a repeated "+r.verb, r.token, h.token())
	}
}

// Timing rule 4: repeat with the same token.
var repeatScenarios = []scenario{
	{"a lost request is repeated", func(s *scene) { s.cycle(s.start(), redistest.CutBefore) }},

	{"a request whose reply is lost is repeated", func(s *scene) { s.cycle(s.start(), redistest.CutAfter) }},

	{"every call rides out every transient reply", func(s *scene) {
		c := s.start()
		for _, reply := range s.transientReplies() {
			s.Log(reply.text)
			// Twice, because a client may first repeat the call without the queue.
			s.cycle(c, refusal(reply.text), refusal(reply.text))
		}
	}},

	{"a waiter rides out transient replies for as long as it has time", func(s *scene) {
		c, replies := s.start(), s.transientReplies()
		var met atomic.Int64
		end := time.Now().Add(4 * time.Second) // longer than a single call goes on
		s.tap.apply(func(r request) redistest.Action {
			if n := int(met.Add(1)); n <= len(replies) || r.at.Before(end) {
				return refusal(replies[(n-1)%len(replies)].text)
			}
			return redistest.Forward
		})
		s.holderIs(c.hold(terms{}).token())
	}},

	{"a waiter rides out an outage", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{})
		s.subscribed() // a client may give up early on a server that has never answered it
		s.tap.Refuse()
		s.freeUnseen()
		time.Sleep(4500 * time.Millisecond)
		s.tap.Heal()
		s.holderIs(w.token())
	}},

	{"a waiter gets past a connection that has gone silent", func(s *scene) {
		s.needsRedial()
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{})
		s.subscribed()
		s.tap.Silence()
		s.freeUnseen()
		s.holderIs(w.token())
	}},

	{"a scope keeps its lock through failed renewals", func(s *scene) {
		c := s.start()
		s.tap.onNext("extend", redistest.CutBefore, refusal(loading), redistest.CutAfter)
		h := c.hold(terms{TTL: 4500, Renew: true})
		s.tap.next("extend", 5)
		h.isTrusted(true)
		h.release().succeeds()
	}},

	{"every call ends on a silent network", func(s *scene) {
		c := s.start()
		extended, released := c.hold(terms{Name: "a", TTL: long}), c.hold(terms{Name: "b", TTL: long})
		s.tap.Blackhole()
		for _, stuck := range []call{extended.extend(long), released.release(), c.try(terms{}), c.ask(terms{Timeout: within(500)})} {
			stuck.ends(worker.Failed)
		}
	}},

	{"any other error is reported at once", func(s *scene) {
		c := s.start()
		s.tap.onEvery("acquire", refusal("ERR not today"))
		if a := c.ask(terms{}).ends(worker.Failed); !strings.Contains(a.Message, "not today") {
			s.Fatalf("the error does not name the cause: %v", a)
		}
		// It may try once without the queue.
		if n := len(s.tap.seen("acquire")); n > 2 {
			s.Fatalf("the client asked %d times", n)
		}
	}},

	{"a release that comes late and twice frees no later hold", func(s *scene) {
		c := s.start()
		first := c.hold(terms{})
		late := s.tap.holdRequest("release", redistest.Forward)
		release := first.release()
		late.await()
		s.tap.Cut()
		release.succeeds()

		second := c.hold(terms{})
		forwarded := len(s.tap.Commands())
		late.open()
		redistest.Eventually(s, "the late release goes on", func() bool { return len(s.tap.Commands()) > forwarded })
		second.extend(long).succeeds()
		s.holderIs(second.token())
	}},
}

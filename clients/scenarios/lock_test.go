//go:build unix

package scenarios

import (
	"regexp"
	"strings"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/protocol"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/worker"
)

var labelledToken = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12} café 1$`)

var lockScenarios = []scenario{
	{"a hold is its token under its name for 30 s", func(s *scene) {
		h := s.start().hold(terms{Label: "café 1"})
		if at, _ := lualock.Token(h.token()).Time(); !labelledToken.MatchString(h.token()) || time.Since(at).Abs() > time.Hour {
			s.Fatalf("the token %q is not a version 7 UUID of today and the label", h.token())
		}
		s.holderIs(h.token())
		s.leaseIs(30_000)
		h.isTrusted(true)
		h.release().succeeds()
		NoKeys(s, s.server)
	}},

	{"the name is the key, byte for byte", func(s *scene) {
		c := s.start()
		for _, name := range AwkwardNames()[:40] {
			h := c.hold(terms{Name: worker.Name(name), Fence: true})
			Equal(s, "the key's value", s.server.Do("GET", name), any(h.token()))
			Equal(s, "the queue's key", s.tap.last("acquire").keys[1], protocol.QueueKey(name))
			Equal(s, "the number of fence keys", s.server.Do("DEL", protocol.FenceKey(name)), any(int64(1)))
			h.extend(long).succeeds()
			h.release().succeeds()
			NoKeys(s, s.server)
		}
	}},

	{"a try names the holder and takes no place", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		Equal(s, "the holder", c.try(terms{}).ends(worker.Held).Holder, rival)
		Equal(s, "the keys", strings.Join(s.server.Keys(), " "), job)
		s.holderIs(rival)
	}},

	{"a key of another type counts as a holder", func(s *scene) {
		c := s.start()
		s.server.Do("HSET", job, "field", "value")
		c.try(terms{}).ends(worker.Held)
		w := c.enqueue(s.server, terms{})
		Equal(s, "the field", s.server.Do("HGET", job, "field"), any("value"))
		s.freeUnseen()
		w.succeeds()
	}},

	{"an extension lengthens a lease and never shortens it", func(s *scene) {
		h := s.start().hold(terms{})
		h.extend(long).succeeds()
		h.extend(100).succeeds()
		time.Sleep(200 * time.Millisecond)
		h.isTrusted(true)
		s.leaseIs(long)
	}},

	{"a former holder leaves the next one alone", func(s *scene) {
		h := s.start().hold(terms{})
		s.rivalTakes()
		h.extend(2 * long).ends(worker.Lost)
		h.release().ends(worker.Lost)
		s.holderIs(rival)
		s.leaseIs(long)
	}},

	{"a script that the server forgot is sent again with EVAL", func(s *scene) {
		c := s.start("~*", "allchannels", "+@all", "-script")
		s.server.Do("SCRIPT", "FLUSH")
		h := c.hold(terms{Fence: true})
		s.server.Do("SCRIPT", "FLUSH")
		h.extend(long).succeeds()
		s.server.Do("SCRIPT", "FLUSH")
		h.release().succeeds()
		s.lockIsFree()
	}},

	{"a bad argument is refused before anything is sent", func(s *scene) {
		c := s.start()
		for _, bad := range []terms{
			{Name: worker.Name(strings.Repeat("n", 4097))},
			{TTL: 9},
			{TTL: -1},
			{Timeout: within(-1)},
			{Label: "two\nlines"},
			{Label: strings.Repeat("é", 129)},
			{Semaphore: -1},
			{MinHold: -1},
			{MaxHold: 9},
			{MinHold: 2000, MaxHold: 1000},
			{Shared: true, Fence: true},
			{Semaphore: 2, MinHold: 1000},
		} {
			s.Logf("%.200v", bad)
			c.ask(bad).ends(worker.Invalid)
		}
		Equal(s, "the number of requests", len(s.tap.seen()), 0)
	}},

	{"a look shows the holders and counts the waiters", func(s *scene) {
		c := s.start()
		Equal(s, "a free lock's holders", len(c.inspect(job).Holders), 0)
		s.server.Do("SET", "leaked", "for ever")
		Equal(s, "a leaked lock's holder", c.inspect("leaked").Holders[0], worker.Holder{Token: "for ever", Remaining: -1})

		first, second := c.hold(terms{Shared: true, TTL: long / 2}), c.hold(terms{Shared: true, TTL: long})
		c.enqueue(s.server, terms{})
		state := c.inspect(job)
		if h := state.Holders; !state.Shared || state.Waiters != 1 || len(h) != 2 ||
			h[0].Token != first.token() || h[1].Token != second.token() || h[1].Remaining <= long/2 || h[1].Remaining > long {
			s.Fatalf("two readers and a waiter show as %#v", state)
		}
	}},
}

//go:build unix

package scenarios

import (
	"sync/atomic"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// Timing rule 7: report a holder's release that answers 0.
var releaseScenarios = []scenario{
	{"a release that answers 0 is a loss", func(s *scene) {
		c := s.start()
		for _, renew := range []bool{false, true} {
			h := c.hold(terms{Renew: renew})
			s.freeUnseen()
			h.release().ends(worker.Lost)
		}
	}},

	{"only an attempt that may have run excuses a 0", func(s *scene) {
		c := s.start()
		for _, reply := range s.transientReplies() {
			s.Log(reply.text)
			h := c.hold(terms{})
			s.freeUnseen()
			s.tap.onNext("release", refusal(reply.text))
			if reply.lost {
				h.release().succeeds()
			} else {
				h.release().ends(worker.Lost)
			}
		}
	}},

	{"an attempt that never left excuses no 0", func(s *scene) {
		s.server = redistest.Start(s, redistest.Options{})
		h := s.open(serverAt(s.server.Addr)).hold(terms{TTL: long})
		s.server.Kill()
		h.extend(long).ends(worker.Failed) // so the client knows that it has no connection
		release := h.release()
		time.Sleep(overtaking)
		s.server.Restart()
		release.ends(worker.Lost, worker.Failed)
	}},

	{"an attempt that left after the deadline excuses no 0", func(s *scene) {
		const ttl = 1500
		h := s.start().hold(terms{TTL: ttl})
		leaseEnd := s.tap.last("acquire").at.Add(millis(ttl))
		s.rivalTakes()
		var late atomic.Int64
		s.tap.apply(func(r request) redistest.Action {
			// The first attempt that arrives after the lease has ended may have been sent before that. The
			// second was certainly sent after it.
			if r.at.Before(leaseEnd) {
				return refusal(loading)
			}
			switch late.Add(1) {
			case 1:
				return refusal(loading)
			case 2:
				return redistest.CutAfter
			default:
				return redistest.Forward
			}
		})
		h.release().ends(worker.Lost, worker.Failed)
	}},

	{"a release that is denied inside its script is an error", func(s *scene) {
		h := s.start("~*", "allchannels", "+@all", "-del").hold(terms{})
		h.release().ends(worker.Failed)
		s.holderIs(h.token())
	}},

	{"a scope whose release gets no answer does not look failed", func(s *scene) {
		h := s.start().hold(terms{Renew: true})
		s.tap.onEvery("release", redistest.CutBefore)
		h.release().succeeds()
		Equal(s, "the key expires by itself", PTTL(s.server, job) > 0, true)
	}},
}

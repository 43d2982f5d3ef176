//go:build unix

package scenarios

import (
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// overtaking is how long a scenario waits to see whether a client sends something that it must not send.
const overtaking = 300 * time.Millisecond

// leavesNothing checks that a client that gave up has cleaned up. The queue alone would
// prove little, since a place expires by itself.
func (s *scene) leavesNothing() {
	s.Helper()
	redistest.Eventually(s, "the client sends a release", func() bool { return len(s.tap.seen("release")) > 0 })
	KeysGo(s, s.server)
}

// cancelAt cancels the acquire once the gate has stopped it, and then opens the gate.
func (s *scene) cancelAt(g *gate, w call) {
	s.Helper()
	g.await()
	w.cancel().succeeds()
	time.Sleep(overtaking)
	g.open()
	w.ends(worker.Cancelled)
}

// Timing rule 5: release what you may have won.
var givingUpScenarios = []scenario{
	{"an acquire whose replies are all lost is released", func(s *scene) {
		c := s.start()
		s.tap.onEvery("acquire", redistest.CutAfter)
		c.ask(terms{TTL: long, Timeout: within(1500)}).ends(worker.Failed)
		s.leavesNothing()
	}},

	{"a try whose replies are all lost is released", func(s *scene) {
		c := s.start()
		s.tap.onEvery("acquire", redistest.CutAfter)
		c.try(terms{TTL: long}).ends(worker.Failed)
		s.leavesNothing()
	}},

	{"cancelled while its request is on the way", func(s *scene) {
		c := s.start()
		request := s.tap.holdRequest("acquire", redistest.Forward)
		s.cancelAt(request, c.ask(terms{TTL: long, Cancellable: true}))
		redistest.Eventually(s, "the request has run", func() bool { return Ran(s.server, "set") })
		s.leavesNothing()
	}},

	{"cancelled while its grant is on the way", func(s *scene) {
		c := s.start()
		reply := s.tap.holdReply("acquire")
		s.cancelAt(reply, c.ask(terms{TTL: long, Cancellable: true}))
		s.leavesNothing()
	}},

	{"cancelled in the queue", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{TTL: long, Cancellable: true})
		w.cancel()
		w.ends(worker.Cancelled)
		s.rivalReleases()
		s.leavesNothing()
	}},

	{"cancelled as the lock is handed to it", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{TTL: long, Cancellable: true})
		runScript(s.server, "acquire", job, "next", long, "", long)
		s.tap.dropMessages()
		s.tap.onEvery("acquire", refusal(loading))
		s.tap.next("acquire", 1) // no earlier request is left that could report the grant
		s.rivalReleases()
		w.cancel()
		w.ends(worker.Cancelled)
		redistest.Eventually(s, "the next waiter has the lock", func() bool { return s.server.Do("GET", job) == "next" })
	}},

	{"cancelled between two attempts", func(s *scene) {
		c := s.start()
		s.tap.onEvery("acquire", redistest.CutAfter)
		w := c.ask(terms{TTL: long, Cancellable: true})
		s.tap.next("acquire", 2)
		w.cancel()
		w.ends(worker.Cancelled)
		s.leavesNothing()
	}},

	{"the clean-up is repeated after a fault", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{Cancellable: true})
		s.tap.onNext("release", redistest.CutBefore, refusal(loading))
		w.cancel()
		w.ends(worker.Cancelled)
		redistest.Eventually(s, "a release gets through", func() bool { return len(s.tap.seen("release")) > 2 })
	}},

	{"a waiter that times out names the holder and leaves", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		began := time.Now()
		Equal(s, "the holder", c.ask(terms{TTL: long, Timeout: within(1500)}).ends(worker.Held).Holder, rival)
		if waited := time.Since(began); waited < millis(1500) {
			s.Fatalf("it gave up after %v", waited)
		}
		s.rivalReleases()
		s.leavesNothing()
	}},
}

// Timing rule 6: send nothing after a release. Every scenario with a tap checks this for acquires.
var afterReleaseScenarios = []scenario{
	{"no EVAL of an acquire follows its release", func(s *scene) {
		c := s.start()
		late := s.tap.holdRequest("acquire", refusal("NOSCRIPT No matching script."))
		s.cancelAt(late, c.ask(terms{TTL: long, Fence: true, Cancellable: true}))
		time.Sleep(overtaking)
		s.lockBecomesFree()
	}},

	{"no EVAL of a renewal follows the release", func(s *scene) {
		s.releaseDuringRenewal(refusal("NOSCRIPT No matching script."))
	}},

	{"no repeat of a renewal follows the release", func(s *scene) {
		s.releaseDuringRenewal(redistest.CutBefore)
	}},
}

// releaseDuringRenewal leaves a scope while its renewal is on the way. That renewal then gets the action.
func (s *scene) releaseDuringRenewal(action redistest.Action) {
	const ttl = 4500
	c := s.start()
	late := s.tap.holdRequest("extend", action)
	h := c.hold(terms{TTL: ttl, Renew: true})
	late.await()
	release := h.release()
	time.Sleep(overtaking)
	late.open()
	release.succeeds()
	time.Sleep(millis(ttl)/3 + overtaking) // until the next renewal would have come
	s.tap.nothingFollowsARelease("extend")
	NoKeys(s, s.server)
}

//go:build unix

package scenarios

import (
	"slices"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// servedInOrder checks that each waiter gets the lock when the one before it releases.
func (s *scene) servedInOrder(queue []call) {
	s.Helper()
	for _, w := range queue {
		s.holderIs(w.token())
		w.release().succeeds()
	}
	s.lockIsFree()
}

// callsCalmly waits until the waiter asks only about once a second. That shows that it expects a hand-off
// message and is not polling.
func (s *scene) callsCalmly() {
	s.Helper()
	s.subscribed()
	redistest.Eventually(s, "the waiter stops polling", func() bool { return pauses(s.tap.next("acquire", 2))[0] > 700*time.Millisecond })
}

// Level 2: fair waiting.
var waitingScenarios = []scenario{
	{"waiters are served in arrival order", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		var queue []call
		for i := range 6 {
			queue = append(queue, c.enqueue(s.server, terms{Renew: i%2 == 0}))
		}
		s.rivalReleases()
		s.servedInOrder(queue)
		NoKeys(s, s.server)
	}},

	{"a release hands the lock to the first waiter", func(s *scene) {
		h := s.start().hold(terms{})
		runScript(s.server, "acquire", job, rival, long, "", long)
		h.release().succeeds()
		s.holderIs(rival)
	}},

	{"a waiter asks seldom and keeps its place", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{})
		runScript(s.server, "acquire", job, "next", long, "", long)
		s.callsCalmly()
		time.Sleep(time.Until(s.tap.seen("acquire")[0].at.Add(6 * time.Second))) // a place lasts 5 s
		s.rivalReleases()
		s.holderIs(w.token())
	}},

	{"a message wakes a waiter", func(s *scene) {
		c := s.start()
		// Each hand-off comes just after a refresh, so a waiter that ignored messages would take a second every time.
		redistest.Eventually(s, "a hand-off takes well under a second", func() bool {
			s.rivalTakes()
			w := c.enqueue(s.server, terms{Renew: true})
			s.callsCalmly()
			look := s.tap.last("acquire")
			s.rivalReleases()
			w.succeeds()
			took := time.Since(look.at)
			w.release().succeeds()
			return took < 500*time.Millisecond
		})
	}},

	{"a hand-off becomes a whole lease", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{TTL: long, Renew: true})
		s.subscribed()
		s.rivalReleases()
		w.succeeds()
		redistest.Eventually(s, "the lease is whole", func() bool { return PTTL(s.server, job) > millis(long)/2 })
	}},

	{"the message of an earlier call is no grant", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{Renew: true})
		earlier := s.subscribed()
		s.tap.next("acquire", 1)
		s.server.Do("PUBLISH", earlier.args[4], earlier.args[5])
		s.tap.next("acquire", 2)
		w.stillWaits()
	}},

	{"a waiter that misses its message keeps its turn", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{})
		runScript(s.server, "acquire", job, "next", long, "", long)
		s.subscribed()
		s.tap.dropMessages()
		s.rivalReleases()
		s.holderIs(w.token())
	}},

	{"a waiter looks again within a third of its TTL", func(s *scene) {
		const ttl = 600
		c := s.start()
		s.rivalTakes()
		c.enqueue(s.server, terms{TTL: ttl})
		s.subscribed()
		s.tap.next("acquire", 2) // past the calls that a new subscription causes
		if between := pauses(s.tap.next("acquire", 6)); slices.Min(between) > millis(ttl)/2 {
			s.Fatalf("a hand-off lasts %v, and the waiter looked after %v", millis(ttl), between)
		}
	}},

	{"a waiter looks again when the holder's lease ends", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{})
		s.callsCalmly()
		// The rival renews a short lease just before each of the waiter's requests.
		s.tap.apply(func(request) redistest.Action {
			s.server.Do("SET", job, rival, "PX", 400)
			return redistest.Forward
		})
		between := pauses(s.tap.next("acquire", 5))
		s.tap.apply(nil)
		if w.succeeds(); slices.Min(between) > 700*time.Millisecond {
			s.Fatalf("with 400 ms left each time, the waiter looked after %v", between)
		}
	}},

	{"a try does not jump the queue", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		runScript(s.server, "acquire", job, "next", long, "", long)
		s.rivalReleases()
		Equal(s, "the holder", c.try(terms{}).ends(worker.Held).Holder, "next")
	}},

	{"a try works through any number of dead waiters", func(s *scene) {
		c := s.start()
		for _, t := range []terms{{Fence: true}, {Shared: true}} {
			s.rivalTakes()
			// This one leaves, but its long place keeps the queue's key alive.
			runScript(s.server, "acquire", job, "last", long, "", long)
			for _, dead := range Numbered("dead", 250) {
				runScript(s.server, "acquire", job, dead, long, "", 1)
			}
			time.Sleep(10 * time.Millisecond)
			runScript(s.server, "release", job, "last")
			s.freeUnseen()
			h := c.try(t)
			h.succeeds()
			h.release().succeeds()
		}
	}},

	{"a waiter gets past one that was killed", func(s *scene) {
		c := s.start()
		doomed := s.open(serverAt(s.server.Addr))
		s.rivalTakes()
		doomed.enqueue(s.server, terms{TTL: long})
		w := c.enqueue(s.server, terms{})
		doomed.crash()
		s.rivalReleases()
		s.holderIs(w.token())
	}},

	{"after a restart the holder is told and the waiter subscribes again", func(s *scene) {
		s.server = redistest.Start(s, redistest.Options{})
		s.tap = newTap(s.T, s.server)
		c := s.open(serverAt(s.tap.Addr))
		h := c.hold(terms{Name: "other", TTL: long})
		s.rivalTakes()
		w := c.enqueue(s.server, terms{})
		s.subscribed()

		s.tap.Refuse() // until the rival has the lock again
		s.server.Restart()
		s.rivalTakes()
		s.tap.Heal()
		s.callsCalmly()
		h.release().ends(worker.Lost)
		s.rivalReleases()
		s.holderIs(w.token())
	}},

	{"many waiters share a few connections and starve no renewal", func(s *scene) {
		const ttl, crowd = 6000, 100
		c := s.start()
		h := c.hold(terms{TTL: ttl, Renew: true})
		var queue []call
		for range crowd {
			queue = append(queue, c.ask(terms{Shared: true}))
		}
		redistest.Eventually(s, "all have a place", func() bool { return s.waiters() == crowd })
		s.tap.next("extend", 2)
		if n := s.tap.Open(); n > 12 {
			s.Fatalf("%d waiters keep %d connections", crowd, n)
		}
		Equal(s, "the number of channels", len(s.server.Do("PUBSUB", "CHANNELS").([]any)), 1)
		h.release().succeeds()
		for _, w := range queue {
			w.succeeds()
		}
	}},
}

//go:build unix

package scenarios

import (
	"slices"
	"strings"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

var allButTheQueue = []string{"resetkeys", "~job", "~job:lualock:fence*"}

// cutOff starts a waiter, denies it the queue once it has a place, and frees the lock. So it
// wins the lock and leaves its place behind. prepare runs just before the denial.
func (s *scene) cutOff(t terms, prepare func()) call {
	s.Helper()
	c := s.start("~*", "allchannels", "+@all")
	s.rivalTakes()
	w := c.enqueue(s.server, t)
	prepare()
	s.permit(allButTheQueue...)
	s.freeUnseen()
	return w
}

// Level 2, where the server denies part of what waiting uses.
var deniedScenarios = []scenario{
	{"without pub-sub, waiters poll and keep their order", func(s *scene) {
		c := s.start("~*", "+@all", "-@pubsub")
		s.rivalTakes()
		queue := []call{c.enqueue(s.server, terms{})}
		s.tap.next("acquire", 3) // so that it has learnt of the denial
		if between := pauses(s.tap.next("acquire", 6)); slices.Min(between) > 300*time.Millisecond {
			s.Fatalf("a waiter that gets no messages looked after %v", between)
		}
		queue = append(queue, c.enqueue(s.server, terms{}), c.enqueue(s.server, terms{}))
		s.rivalReleases()
		s.servedInOrder(queue)
	}},

	{"where scripts cannot publish, waiters learn to poll", func(s *scene) {
		c := s.start("~*", "allchannels", "+@all", "-publish")
		redistest.Eventually(s, "a hand-off takes well under a second", func() bool {
			h := c.hold(terms{})
			w := c.enqueue(s.server, terms{})
			look := s.tap.next("acquire", 2)[1]
			h.release().succeeds()
			w.succeeds()
			took := time.Since(look.at)
			w.release().succeeds()
			return took < 500*time.Millisecond
		})
	}},

	{"without the queue, waiting, fences and looks still work", func(s *scene) {
		c := s.start(append([]string{"allchannels", "+@all"}, allButTheQueue...)...)
		s.rivalTakes()
		w := c.ask(terms{Fence: true})
		s.tap.next("acquire", 4)
		Equal(s, "the holder", c.inspect(job).Holders[0].Token, rival)
		s.rivalReleases()
		s.hasLastFence(w)
		w.release().succeeds()
		s.lockIsFree()
	}},

	{"a waiter takes a place once the queue is allowed again", func(s *scene) {
		c := s.start(append([]string{"allchannels", "+@all"}, allButTheQueue...)...)
		s.rivalTakes()
		c.ask(terms{})
		s.tap.next("acquire", 4)
		s.permit("allkeys")
		// With no place, it would wait for as long as anyone else has one.
		redistest.Eventually(s, "the waiter has a place", func() bool { return s.waiters() == 1 })
	}},

	{"a denial during a silence is over when the ACL is", func(s *scene) {
		s.needsRedial()
		c := s.start()
		c.hold(terms{Name: "other"})
		s.tap.Silence()
		s.server.Do("ACL", "SETUSER", "default", "resetkeys")
		c.try(terms{}).ends(worker.Failed)
		s.server.Do("ACL", "SETUSER", "default", "allkeys")
		c.hold(terms{Timeout: within(long)})
	}},

	{"a release works where its script may not read the queue", func(s *scene) {
		h := s.start("~*", "allchannels", "+@all").hold(terms{})
		runScript(s.server, "acquire", job, rival, long, "", long)
		s.permit("-@hash")
		h.release().succeeds()
		s.lockIsFree()
	}},

	{"any refusal that the queue may have caused is followed by a call without it", func(s *scene) {
		c := s.start()
		for _, reply := range []string{
			"NOPERM No permissions to access a key",
			"CROSSSLOT Keys in request don't hash to the same slot",
			"OOM command not allowed when used memory > 'maxmemory'.",
			"ERR ACL failure in script: User app has no permissions to run the 'hmget' command",
		} {
			s.Log(reply)
			s.tap.apply(func(r request) redistest.Action {
				if slices.Contains(r.keys, protocol.QueueKey(job)) {
					return refusal(reply)
				}
				return redistest.Forward
			})
			c.hold(terms{Fence: true}).release().succeeds()
			s.lockIsFree()
		}
	}},

	{"on a full server a holder goes on, and a waiter gets its turn", func(s *scene) {
		c := s.start()
		h := c.hold(terms{})
		w := c.enqueue(s.server, terms{})
		s.server.Do("CONFIG", "SET", "maxmemory", 1)
		defer s.server.Do("CONFIG", "SET", "maxmemory", 0)
		s.tap.next("acquire", 2)
		h.extend(long).succeeds()
		h.release().succeeds()
		s.holderIs(w.token())
	}},

	{"a denied name or fence key fails the wait at once", func(s *scene) {
		c := s.start("~job", "~job:lualock:queue*", "allchannels", "+@all")
		c.ask(terms{Name: "other"}).ends(worker.Failed)
		c.ask(terms{Fence: true}).ends(worker.Failed)
		NoKeys(s, s.server)
	}},

	{"a place left behind does not hide a revocation", func(s *scene) {
		h := s.cutOff(terms{Fence: true, Label: "night shift"}, func() {})
		s.hasLastFence(h)
		Equal(s, "the label is kept", strings.HasSuffix(h.token(), " night shift"), true)
		s.rivalTakes()
		s.rivalReleases() // to the place
		h.extend(long).ends(worker.Lost)
	}},

	{"a release does not hand the lock to its own old place", func(s *scene) {
		h := s.cutOff(terms{}, func() {})
		h.succeeds()
		s.permit("allkeys")
		h.release().succeeds()
		NoKeys(s, s.server)
	}},

	{"the move to a new token is repeated after a fault", func(s *scene) {
		h := s.cutOff(terms{Semaphore: 2}, func() { s.tap.onNext("resume", redistest.CutAfter, refusal(loading)) })
		Equal(s, "the holder", runScript(s.server, "inspect", job, h.token()).([]any)[2], any(h.token()))
		Equal(s, "the token of the first move", s.tap.seen("resume")[0].token, h.token())
	}},

	{"a waiter asks again if its grant is gone before it moves", func(s *scene) {
		var move *gate
		h := s.cutOff(terms{}, func() { move = s.tap.holdRequest("resume", redistest.Forward) })
		move.await()
		s.freeUnseen()
		move.open()
		s.holderIs(h.token())
	}},

	{"a refused move leaves no hold", func(s *scene) {
		s.cutOff(terms{TTL: long}, func() { s.tap.onEvery("resume", refusal("ERR not today")) }).ends(worker.Failed)
		s.lockBecomesFree()
	}},

	{"cancelled during the move, it releases the old token first", func(s *scene) {
		var move *gate
		w := s.cutOff(terms{TTL: long, Cancellable: true}, func() { move = s.tap.holdRequest("resume", redistest.Forward) })
		s.cancelAt(move, w)
		moved := s.tap.last("resume")
		redistest.Eventually(s, "the new token is released", func() bool {
			return slices.ContainsFunc(s.tap.seen("release"), func(r request) bool { return r.token == moved.token })
		})
		Equal(s, "the first token to be released", s.tap.seen("release")[0].token, moved.args[2])
		s.lockBecomesFree()
	}},
}

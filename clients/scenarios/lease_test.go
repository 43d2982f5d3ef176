//go:build unix

package scenarios

import (
	"slices"
	"syscall"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// sleepIntoMargin sleeps until the lease that r asked for has less than a tenth of its time left.
func sleepIntoMargin(r request, ttl int) { time.Sleep(time.Until(r.at.Add(millis(ttl) * 91 / 100))) }

// Timing rule 1: count a lease from the request.
var leaseScenarios = []scenario{
	{"a lease counts from its request, less a tenth", func(s *scene) {
		const ttl = 4000
		c := s.start()
		slow := s.tap.holdRequest("acquire", redistest.Forward)
		h := c.ask(terms{TTL: ttl})
		slow.await()
		time.Sleep(time.Second)
		slow.open()
		h.succeeds()
		sleepIntoMargin(s.tap.last("acquire"), ttl)
		h.isTrusted(false)
	}},

	{"an extension counts from its request, less a tenth", func(s *scene) {
		const ttl = 4000
		h := s.start().hold(terms{TTL: ttl})
		slow := s.tap.holdRequest("extend", redistest.Forward)
		extension := h.extend(ttl)
		slow.await()
		time.Sleep(time.Second)
		slow.open()
		extension.succeeds()
		sleepIntoMargin(s.tap.last("extend"), ttl)
		h.isTrusted(false)
	}},

	{"no work starts on a grant that comes too late", func(s *scene) {
		c := s.start()
		s.tap.apply(func(r request) redistest.Action {
			if r.verb == "acquire" {
				time.Sleep(300 * time.Millisecond)
			}
			return redistest.Forward
		})
		c.try(terms{TTL: 300}).ends(worker.Lost, worker.Failed)
		c.ask(terms{TTL: 300, Timeout: within(1000)}).ends(worker.Lost, worker.Failed)
	}},

	{"a suspension past the lease ends the hold", func(s *scene) {
		c := s.start()
		asked, watched := c.hold(terms{TTL: long}), c.hold(terms{Name: "other", TTL: long, Renew: true})
		signal := watched.watch()
		c.moveWallClock(long)
		asked.isTrusted(false)
		signal.succeeds()
	}},

	{"a grant from before a suspension is not trusted", func(s *scene) {
		c := s.start()
		reply := s.tap.holdReply("acquire")
		h := c.try(terms{TTL: long})
		reply.await()
		c.moveWallClock(long)
		reply.open()
		if h.ends(worker.Done, worker.Lost, worker.Failed).Outcome != worker.Done {
			KeysGo(s, s.server)
		} else if len(s.tap.seen("acquire")) == 1 {
			s.Fatal("the client started on that grant, and did not ask again")
		}
	}},

	{"a wall clock that is set back lengthens no hold", func(s *scene) {
		const ttl = 2000
		c := s.start()
		h := c.hold(terms{TTL: ttl})
		c.moveWallClock(-long)
		sleepIntoMargin(s.tap.last("acquire"), ttl)
		h.isTrusted(false)
	}},

	{"a wall clock that was set back hides no later suspension", func(s *scene) {
		c := s.start()
		h := c.hold(terms{TTL: long})
		c.moveWallClock(-10 * long)
		h.extend(long).succeeds()
		c.moveWallClock(long)
		h.isTrusted(false)
	}},
}

// Timing rule 2: renew, and keep the deadline apart from the renewal.
var renewalScenarios = []scenario{
	{"a scope renews every third of its lease", func(s *scene) {
		const ttl = 3000
		h := s.start().hold(terms{TTL: ttl, Renew: true})
		between := pauses(s.tap.next("extend", 4))
		if slices.Min(between) > millis(ttl)*2/5 || slices.Max(between) < millis(ttl)/4 {
			s.Fatalf("the renewals of a lease of %v came after %v", millis(ttl), between)
		}
		h.isTrusted(true)
		h.release().succeeds()
		NoKeys(s, s.server)
	}},

	{"a renewal that fell due in a suspension is sent", func(s *scene) {
		c := s.start()
		h := c.hold(terms{TTL: long, Renew: true})
		c.moveWallClock(long / 2)
		redistest.Eventually(s, "the client renews", func() bool { return len(s.tap.seen("extend")) > 0 })
		h.isTrusted(true)
	}},

	{"the holder is told of its deadline while a renewal hangs", func(s *scene) {
		c := s.start()
		s.tap.onEvery("extend", redistest.MuteAfter)
		// The lease is shorter than the time after which a client gives up on a reply. A busy machine
		// can make any one signal late, but a client that waits for its renewal is late every time.
		const ttl = 600
		redistest.Eventually(s, "a signal comes in time", func() bool {
			h := c.ask(terms{TTL: ttl, Renew: true})
			if h.ends(worker.Done, worker.Lost).Outcome == worker.Lost {
				return false
			}
			h.watch().succeeds()
			took := time.Since(s.tap.last("acquire").at)
			h.isTrusted(false)
			s.tap.Cut()
			h.release().ends(worker.Lost)
			return took < millis(ttl)
		})
	}},

	{"the first check after a pause past the lease says no", func(s *scene) {
		const ttl = 2000
		c := s.start()
		// The renewals fail, so the check comes after the lease however late the signal is.
		s.tap.onEvery("extend", refusal(loading))
		h := c.hold(terms{TTL: ttl, Renew: true})
		check := h.then(worker.Command{Op: "check", Block: ttl})
		time.Sleep(millis(ttl) / 4)
		OK(s, c.Signal(syscall.SIGSTOP))
		time.Sleep(millis(ttl))
		OK(s, c.Signal(syscall.SIGCONT))
		Equal(s, "the holder's trust in its lock", check.succeeds().Held, false)
		h.release().ends(worker.Lost)
	}},
}

// Timing rule 3: loss is final.
var lossScenarios = []scenario{
	{"a renewal that answers 0 ends the hold at once", func(s *scene) {
		h := s.start().hold(terms{TTL: 3000, Renew: true})
		h.extend(long).succeeds() // so that no deadline can be what ends it
		s.rivalTakes()
		h.extend(3000).ends(worker.Lost)
		h.watch().succeeds()
		// The token is back, as after a failover to a replica that is behind.
		s.server.Do("SET", job, h.token(), "PX", long)
		h.extend(long).ends(worker.Lost)
		h.isTrusted(false)
		h.release().ends(worker.Lost)
		s.lockIsFree()
	}},

	{"a scope learns of a revocation from its next renewal", func(s *scene) {
		h := s.start().hold(terms{TTL: 6000, Renew: true})
		s.rivalTakes()
		before := len(s.tap.seen("extend"))
		h.watch().succeeds()
		if n := len(s.tap.seen("extend")) - before; n > 1 {
			s.Fatalf("the client went on for %d renewals", n)
		}
		h.release().ends(worker.Lost)
		s.holderIs(rival)
	}},

	{"a 1 that comes after the deadline revives nothing", func(s *scene) {
		const ttl = 2000
		h := s.start().hold(terms{TTL: ttl})
		reply := s.tap.holdReply("extend")
		extension := h.extend(long)
		reply.await()
		sleepIntoMargin(s.tap.last("acquire"), ttl)
		reply.open()
		extension.ends(worker.Lost)
		h.isTrusted(false)
		// The server has extended the lease, so the release still has something to free.
		h.release().ends(worker.Lost)
		s.lockIsFree()
	}},
}

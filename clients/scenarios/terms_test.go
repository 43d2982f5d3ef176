//go:build unix

package scenarios

import (
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// Levels 3 and 4, and the minimum and maximum hold.
var termsScenarios = []scenario{
	{"fences rise, and a repeated call's is the one that counts", func(s *scene) {
		c := s.start()
		var last int64
		for _, action := range []redistest.Action{redistest.Forward, redistest.CutAfter, redistest.Forward} {
			s.tap.onNext("acquire", action)
			h := c.hold(terms{Fence: true})
			s.hasLastFence(h)
			Equal(s, "the fence has risen", h.Answer.Fence > last, true)
			last = h.Answer.Fence
			h.release().succeeds()
		}
		Equal(s, "a fence that nobody asked for", c.hold(terms{}).Answer.Fence, 0)
	}},

	{"readers share a lock and do not starve a writer", func(s *scene) {
		c := s.start()
		first, second := c.hold(terms{Shared: true}), c.hold(terms{Shared: true, Renew: true})
		writer := c.enqueue(s.server, terms{})
		c.try(terms{Shared: true}).ends(worker.Held)
		late := c.enqueue(s.server, terms{Shared: true})
		first.extend(long).succeeds()
		first.release().succeeds()
		writer.stillWaits()
		second.release().succeeds()
		s.holderIs(writer.token())
		late.stillWaits()
		writer.release().succeeds()
		late.succeeds()
		late.release().succeeds()
		NoKeys(s, s.server)
	}},

	{"a semaphore admits its limit, and no request with another", func(s *scene) {
		c := s.start()
		first := c.hold(terms{Semaphore: 2})
		c.try(terms{Semaphore: 3}).ends(worker.Held)
		c.hold(terms{Semaphore: 2})
		c.try(terms{Semaphore: 2}).ends(worker.Held)
		third := c.enqueue(s.server, terms{Semaphore: 2})
		first.release().succeeds()
		third.succeeds()
		Equal(s, "the number of holders", len(c.inspect(job).Holders), 2)
	}},

	{"a refusal under another limit gives both limits", func(s *scene) {
		if slices.Contains(s.driver.Lacks, anything) {
			s.Skip("a client from outside the project words its errors as it likes")
		}
		const one, three, readers = "a semaphore with a limit of 1", "a semaphore with a limit of 3", "a read lock with no limit"
		both := func(found, asked string) string {
			return found + ", and a request for " + asked + " must wait until all those holders have gone"
		}
		c := s.start()
		c.hold(terms{Name: "semaphore", Semaphore: 1, TTL: long})
		c.hold(terms{Name: "read", Shared: true, TTL: long})
		c.hold(terms{Name: "exclusive", TTL: long})
		for _, request := range []struct {
			terms
			want string
		}{
			{terms{Name: "semaphore", Semaphore: 3}, both(one, three)},
			{terms{Name: "semaphore", Shared: true}, both(one, readers)},
			{terms{Name: "read", Semaphore: 3}, both(readers, three)},
			// These requests are refused for another reason than a different limit, so the error must not name the limits.
			{terms{Name: "semaphore", Semaphore: 1}, ""},
			{terms{Name: "semaphore"}, ""},
			{terms{Name: "exclusive", Semaphore: 3}, ""},
		} {
			// The wait is long enough for a busy machine to have the server's refusal before it runs out.
			for _, timeout := range []int{0, 500} {
				request.Timeout = within(timeout)
				message := c.ask(request.terms).ends(worker.Held).Message
				_, limits, _ := strings.Cut(message, " as ")
				if !strings.HasPrefix(limits, request.want) || request.want == "" && limits != "" {
					s.Errorf("with a timeout of %d ms the error is %q, want its limits to be %q", timeout, message, request.want)
				}
			}
		}
	}},

	{"a share that is handed off is confirmed before it is used", func(s *scene) {
		c := s.start()
		s.rivalTakes()
		w := c.enqueue(s.server, terms{Shared: true, TTL: long, Renew: true})
		s.subscribed()
		s.tap.onEvery("extend", refusal(loading))
		s.rivalReleases()
		w.succeeds()
		s.leaseIs(long)
	}},

	{"a minimum hold outlasts the holder's release or death", func(s *scene) {
		h := s.start().hold(terms{TTL: 5000, MinHold: long})
		s.leaseIs(long)
		h.release().succeeds()
		s.holderIs("lualock:released " + h.token())
		s.leaseIs(long)
	}},

	{"a release keeps only what is left of the minimum hold", func(s *scene) {
		const minimum = 300
		h := s.start().hold(terms{MinHold: minimum})
		time.Sleep(millis(minimum + 5))
		h.release().succeeds()
		s.lockIsFree()
	}},

	{"no lease reaches past the maximum hold", func(s *scene) {
		const ttl, maximum = 2400, 4000
		h := s.start().hold(terms{TTL: ttl, MaxHold: maximum, Renew: true})
		end := s.tap.last("acquire").at.Add(millis(maximum))
		h.extend(long).ends(worker.Invalid)
		h.watch().succeeds()
		h.release().ends(worker.Lost)
		renewals := s.tap.seen("extend")
		if len(renewals) < 2 {
			s.Fatalf("the hold ended after %d renewals", len(renewals))
		}
		// The client computes a renewal's TTL at some time after the previous request reached the proxy. So that
		// arrival is a safe lower bound, however long the renewal then takes to arrive.
		earliest := s.tap.last("acquire").at
		for _, r := range renewals {
			if lease, _ := strconv.Atoi(r.args[1]); earliest.Add(millis(lease - 1)).After(end) {
				s.Fatalf("a renewal asked for %d ms with less than %v left", lease, end.Sub(earliest))
			}
			earliest = r.at
		}
	}},

	{"a maximum hold shortens the first lease", func(s *scene) {
		s.start().hold(terms{TTL: long, MaxHold: long / 10})
		s.leaseIs(long / 10)
	}},
}

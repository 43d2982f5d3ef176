//go:build unix

package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/protocol"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// rival is the token of a holder that the scenario plays itself.
const rival = "019b0000-0000-7000-8000-000000000000 rival"

// A scene is one run of a scenario. The test's goroutine owns it.
type scene struct {
	*testing.T
	driver worker.Driver

	// start sets these.
	server *redistest.Server
	tap    *tap
}

// start gets a server, and returns a client that reaches it through the tap. If ACL rules are given, the client logs
// in as a user with those rules.
func (s *scene) start(rules ...string) *client {
	s.Helper()
	s.server = redistest.Get(s)
	s.tap = newTap(s.T, s.server)
	// An acquire that followed its release would leave a hold with no owner, in any scenario.
	s.Cleanup(func() { s.tap.nothingFollowsARelease("acquire", "resume") })
	LoadScripts(s.server) // so that each call is one request
	to := serverAt(s.tap.Addr)
	if len(rules) > 0 {
		s.permit(append([]string{"on", ">secret"}, rules...)...)
		to.Username, to.Password = "app", "secret"
	}
	return s.open(to)
}

func (s *scene) needsRedial() {
	if slices.Contains(s.driver.Lacks, worker.Redial) {
		s.Skip("the driver waits for the user's own connection")
	}
}

func (s *scene) open(to worker.Target) *client {
	s.Helper()
	return openClient(s.T, s.driver, to)
}

func serverAt(addr string) worker.Target {
	return worker.Target{Kind: "server", Addresses: []string{addr}}
}

func (s *scene) permit(rules ...string) {
	s.Helper()
	args := []any{"SETUSER", "app"}
	for _, rule := range rules {
		args = append(args, rule)
	}
	s.server.Do("ACL", args...)
}

// runScript calls a script on a lock and its queue, as another client would.
func runScript(server *redistest.Server, verb, name string, args ...any) any {
	return server.Do("EVAL", slices.Concat([]any{Scripts()[verb], 2, name, protocol.QueueKey(name)}, args)...)
}

func (s *scene) rivalTakes() { s.server.Do("SET", job, rival, "PX", long) }
func (s *scene) rivalReleases() {
	Equal(s, "the rival's release", runScript(s.server, "release", job, rival), any(int64(1)))
}

// freeUnseen frees the lock without a hand-off, as an expiry does.
func (s *scene) freeUnseen() { s.server.Do("DEL", job) }

func (s *scene) holderIs(token string) {
	s.Helper()
	Equal(s, "the lock's value", s.server.Do("GET", job), any(token))
}

func (s *scene) lockIsFree() {
	s.Helper()
	Equal(s, "the number of keys at the lock's name", s.server.Do("EXISTS", job), any(int64(0)))
}

func (s *scene) lockBecomesFree() {
	s.Helper()
	redistest.Eventually(s, "the lock is free", func() bool { return s.server.Do("EXISTS", job) == int64(0) })
}

// hasLastFence checks that the hold's fence is the last one that the server gave out.
func (s *scene) hasLastFence(h call) {
	s.Helper()
	Equal(s, "the fence", any(fmt.Sprint(h.succeeds().Fence)), s.server.Do("GET", protocol.FenceKey(job)))
}

// leaseIs checks that the lock has a lease of ms, less what a slow scenario may have used of it.
func (s *scene) leaseIs(ms int) {
	s.Helper()
	if left := PTTL(s.server, job); left > millis(ms) || left < millis(ms)/2 {
		s.Fatalf("the lease has %v left, want nearly %v", left, millis(ms))
	}
}

func waiters(server *redistest.Server, name string) int {
	return int(runScript(server, "inspect", name).([]any)[1].(int64))
}

func (s *scene) waiters() int { return waiters(s.server, job) }

// enqueue starts an acquire, and returns once it is the last in the queue.
func (c *client) enqueue(server *redistest.Server, t terms) call {
	c.t.Helper()
	name := string(cmp.Or(t.Name, job))
	ahead := waiters(server, name)
	w := c.ask(t)
	redistest.Eventually(c.t, "the waiter has a place", func() bool {
		w.stillWaits()
		return waiters(server, name) > ahead
	})
	return w
}

// subscribed waits until the client asks for hand-offs on a channel that it listens to, and returns that request.
func (s *scene) subscribed() (r request) {
	s.Helper()
	redistest.Eventually(s, "the waiter listens on its channel", func() bool {
		r = s.tap.last("acquire")
		return len(r.args) > 5 && r.args[4] != "" && fmt.Sprint(s.server.Do("PUBSUB", "NUMSUB", r.args[4]).([]any)[1]) == "1"
	})
	if !strings.HasPrefix(r.args[4], "lualock:") {
		s.Fatalf("the channel %q does not start with lualock:", r.args[4])
	}
	return r
}

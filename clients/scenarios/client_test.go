//go:build unix

package scenarios

import (
	"slices"
	"testing"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/worker"
)

const (
	// job is the name of the lock, unless a scenario gives another.
	job = "job"
	// long is a lease, in ms, that no scenario outlasts. A key that has it goes only if it is released.
	long = 600_000
)

type terms = worker.Terms

func millis(ms int) time.Duration { return time.Duration(ms) * time.Millisecond }

// within is a value for terms.Timeout.
func within(ms int) *int { return &ms }

// A client is a worker that has opened its servers. A method that waits fails the test on an
// answer that it does not expect, so only the test's goroutine may call one.
type client struct {
	*worker.Process
	t      *testing.T
	lacks  []string
	killed bool
}

func openClient(t *testing.T, driver worker.Driver, to worker.Target) *client {
	t.Helper()
	process, err := worker.Start(driver.Command())
	OK(t, err)
	c := &client{Process: process, t: t, lacks: driver.Lacks}
	t.Cleanup(func() {
		if c.crash(); t.Failed() {
			t.Logf("%s wrote:\n%s", driver.Name, c.Complaints())
		}
	})
	c.send(worker.Command{Op: "open", Target: to}).succeeds()
	return c
}

func (c *client) crash() {
	if !c.killed {
		c.killed = true
		if err := c.Kill(); err != nil {
			c.t.Error(err)
		}
	}
}

// A call is a command that was sent to the worker. The call of an acquire also stands for the hold that it gets.
type call struct {
	*worker.Call
	client *client
}

func (c *client) send(command worker.Command) call { return call{c.Send(command), c} }

// ask starts an acquire.
func (c *client) ask(t terms) call {
	if t.Name == "" {
		t.Name = job
	}
	return c.send(worker.Command{Op: "acquire", Terms: t})
}

// try starts an acquire that does not wait.
func (c *client) try(t terms) call {
	t.Timeout = within(0)
	return c.ask(t)
}

// hold waits for the lock.
func (c *client) hold(t terms) call {
	c.t.Helper()
	h := c.ask(t)
	h.succeeds()
	return h
}

func (c *client) inspect(name string) worker.Answer {
	c.t.Helper()
	return c.send(worker.Command{Op: "inspect", Terms: terms{Name: worker.Name(name)}}).succeeds()
}

func (c *client) moveWallClock(ms int) {
	c.t.Helper()
	c.send(worker.Command{Op: "clock", By: ms}).succeeds()
}

// ends waits for the answer, which must have one of the outcomes.
func (c call) ends(outcomes ...worker.Outcome) worker.Answer {
	t := c.client.t
	t.Helper()
	select {
	case <-c.Done:
	case <-time.After(Patience):
		t.Fatalf("%s got no answer", c.Op)
	}
	if c.Answer.Outcome == worker.Unsupported && slices.ContainsFunc(c.client.lacks, c.needs) {
		t.Skip(c.Answer)
	}
	if !slices.Contains(outcomes, c.Answer.Outcome) {
		t.Fatalf("%s ended in %v, want %q", c.Op, c.Answer, outcomes)
	}
	return c.Answer
}

func (c call) needs(ability string) bool {
	return ability == anything || ability == c.Op || ability == c.Kind
}

func (c call) succeeds() worker.Answer {
	c.client.t.Helper()
	return c.ends(worker.Done)
}

func (c call) hasEnded() bool {
	select {
	case <-c.Done:
		return true
	default:
		return false
	}
}

func (c call) stillWaits() {
	c.client.t.Helper()
	if c.hasEnded() {
		c.ends() // this always fails, and its message shows the actual outcome
	}
}

func (c call) token() string {
	c.client.t.Helper()
	return c.succeeds().Token
}

// then sends a follow-up command, such as a release, for the hold of this acquire.
func (c call) then(command worker.Command) call {
	command.Of = c.ID
	return c.client.send(command)
}

func (c call) cancel() call  { return c.then(worker.Command{Op: "cancel"}) }
func (c call) watch() call   { return c.then(worker.Command{Op: "watch"}) }
func (c call) release() call { return c.then(worker.Command{Op: "release"}) }

func (c call) extend(ttl int) call {
	return c.then(worker.Command{Op: "extend", Terms: terms{TTL: ttl}})
}

// isTrusted checks whether the holder may go on.
func (c call) isTrusted(want bool) {
	c.client.t.Helper()
	Equal(c.client.t, "the holder's trust in its lock", c.then(worker.Command{Op: "check"}).succeeds().Held, want)
}

package main

import (
	"context"
	"testing"

	"github.com/lualock/lualock/internal/testing/copies"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	work := func(name string) task {
		return func(ctx context.Context) error { return copies.Work(ctx, name) }
	}
	copies.Main(m, main, func() error { return run(work("leading"), work("winding down")) })
}

// The first lease outlasts every wait of a test, so only a release can free the lock in time.
const longLease, shortLease = "-ttl=5m", "-ttl=2500ms"

// elect starts a leader that reaches the server at url, and then a standby.
func elect(t *testing.T, s *redistest.Server, url, lease string) (leader, standby *copies.Copy) {
	t.Helper()
	leader = copies.Start(t, url, lease)
	leader.Await("began leading")
	standby = copies.Start(t, s.URL(), longLease)
	AwaitWaiters(t, Open(t, s.URL()), "leader", 1)
	return leader, standby
}

func TestALeaderThatIsCutOffStopsAndStandsAgain(t *testing.T) {
	s := Server(t)
	network := redistest.NewProxy(t, s.Addr)
	leader, standby := elect(t, s, network.URL(), shortLease)
	network.Refuse()
	leader.Await("interrupted leading")
	standby.Await("began leading")

	network.Heal()
	leader.AwaitCount("standing by", 2)
	AwaitWaiters(t, Open(t, s.URL()), "leader", 1)
	Equal(t, "the old leader's terms", leader.Count("began leading"), 1)
	standby.FinishAll()
	leader.AwaitCount("began leading", 2)
	leader.HasNot("began winding down")
}

func TestACopyThatStartsInAnOutageLeadsAfterIt(t *testing.T) {
	network := redistest.NewProxy(t, Server(t).Addr)
	network.Refuse()
	c := copies.Start(t, network.URL(), longLease)
	redistest.Eventually(t, "it has tried several times", func() bool { return network.Accepted() >= 3 })
	c.HasNot("began")
	network.Heal()
	c.Await("began leading")
}

func TestAStandbyTakesOverFromAKilledLeader(t *testing.T) {
	s := Server(t)
	leader, standby := elect(t, s, s.URL(), shortLease)
	standby.HasNot("began leading")
	leader.Kill()
	standby.Await("began leading")
}

func TestAStoppedLeaderKeepsTheLockUntilItHasWoundDown(t *testing.T) {
	s := Server(t)
	leader, standby := elect(t, s, s.URL(), longLease)
	token := s.Do("GET", "leader")
	leader.Stop()
	leader.Await("began winding down")
	Equal(t, "the holder", s.Do("GET", "leader"), token)
	standby.HasNot("began leading")

	leader.Finish()
	leader.Exits(0)
	leader.Await("ended winding down")
	standby.Await("began leading")
}

func TestAWindDownStopsAtALoss(t *testing.T) {
	s := Server(t)
	leader, standby := elect(t, s, s.URL(), shortLease)
	leader.Stop()
	leader.Await("began winding down")
	s.Do("DEL", "leader")
	leader.Exits(1)
	leader.Await("interrupted winding down")
	leader.HasNot(context.DeadlineExceeded.Error()) // which would be the wind-down's own limit
	standby.Await("began leading")
}

func TestAStoppedStandbyEndsCleanlyAndLeavesTheQueue(t *testing.T) {
	s := Server(t)
	_, standby := elect(t, s, s.URL(), longLease)
	standby.Stop()
	standby.Exits(0)
	standby.HasNot("began")
	Equal(t, "the number of waiters", Inspect(t, Open(t, s.URL()), "leader").Waiters, 0)
}

func TestALeaderWhoseWorkFailsOnAnotherLockHandsOverAndFails(t *testing.T) {
	s := Server(t)
	leader, standby := elect(t, s, s.URL(), longLease)
	leader.Fail()
	leader.Await("began winding down")
	leader.Finish()
	leader.Exits(1)
	leader.Await("trouble with another lock")
	standby.Await("began leading")
}

func TestTheProgramLeadsAndEndsCleanly(t *testing.T) {
	s := Server(t)
	leader := copies.StartMain(t, s.URL())
	leader.Await("leading")
	leader.Stop()
	leader.Exits(0)
	leader.Await("winding down")
	NoKeys(t, s)
}

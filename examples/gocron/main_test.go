package main

import (
	"context"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/copies"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	copies.Main(m, main, func() error {
		return run(func(ctx context.Context) error { return copies.Work(ctx, "report") })
	})
}

const key, everySecond, skipped = "gocron:report", "-schedule=* * * * * *", "the run is skipped"

// start starts a scheduler. Unless the flags say otherwise, its lease does not run out during a test.
func start(t *testing.T, url string, flags ...string) *copies.Copy {
	t.Helper()
	return copies.Start(t, url, append([]string{everySecond, "-min-hold=500ms", "-ttl=5m"}, flags...)...)
}

// startPair returns a scheduler that is in the middle of a run, and a second one.
func startPair(t *testing.T, s *redistest.Server, flags ...string) (runner, other *copies.Copy) {
	t.Helper()
	runner = start(t, s.URL(), flags...)
	runner.Await("began report")
	return runner, start(t, s.URL())
}

func TestAFailedUnlockAndAnOutageAreLogged(t *testing.T) {
	network := redistest.NewProxy(t, Server(t).Addr)
	c := start(t, network.URL())
	c.Await("began report")
	network.Refuse()
	c.Finish()
	c.Await("ERROR this scheduler missed the run job=report")
	c.Await("ERROR the job was not unlocked")
	network.Heal()
	c.Stop()
	c.Exits(0)
}

func TestAnotherSchedulerRunsTheJobAfterAKill(t *testing.T) {
	runner, other := startPair(t, Server(t), "-ttl=2s")
	runner.Kill()
	other.Await("began report")
}

// The minimum hold covers the whole test, so every try after the first stands for a scheduler that fires late.
func TestAShortJobDoesNotRunAgainWithinTheMinimumHold(t *testing.T) {
	s := Server(t)
	var all []*copies.Copy
	for range 3 {
		all = append(all, copies.StartMain(t, s.URL(), everySecond, "-min-hold=5m"))
	}
	runs := 0
	for _, c := range all {
		c.Await(skipped)
	}
	for _, c := range all {
		c.Stop()
		c.Exits(0)
		c.HasNot("ERROR")
		runs += c.Count("writing the report")
	}
	Equal(t, "the number of runs", runs, 1)
}

func TestALongRunExcludesOthersUntilItsSchedulerIsStopped(t *testing.T) {
	runner, other := startPair(t, Server(t))
	other.Await(skipped)
	other.HasNot("began")
	runner.Stop()
	runner.Exits(0)
	runner.Await("interrupted report")
	other.Await("began report")
}

func TestALossIsLoggedAlthoughTheJobRunsOn(t *testing.T) {
	s := Server(t)
	c := start(t, s.URL(), "-ttl=2500ms")
	c.Await("began report")
	s.Do("SET", key, "someone else")
	c.Await("a lock was lost")
	c.Finish()
	c.Await("ended report")
	c.Await("ERROR the job lost its lock")
	Equal(t, "the holder", s.Do("GET", key), any("someone else"))
}

func TestATryInAnOutageEndsWithoutWaitingForTheCommandTimeout(t *testing.T) {
	client, network := Proxied(t, Server(t), lualock.WithCommandTimeout(time.Hour))
	network.Refuse()
	defer network.Heal()
	ctx := Within(t, Patience)
	_, err := locker{client, time.Second}.Lock(ctx, "report")
	Is(t, err, lualock.ErrUnavailable)
	OK(t, ctx.Err())
}

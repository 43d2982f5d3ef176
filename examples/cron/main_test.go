package main

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/copies"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	copies.Main(m, main, func() error {
		return run(func(ctx context.Context, due time.Time) error {
			return copies.Work(ctx, due.UTC().Format(time.RFC3339))
		})
	})
}

const everySecond = "-every=1s"

// startPair returns a copy that is in the middle of the run that was due then, and a second copy whose runs end at once.
func startPair(t *testing.T, s *redistest.Server, flags ...string) (runner, other *copies.Copy, due string) {
	t.Helper()
	runner = copies.Start(t, s.URL(), append(flags, everySecond)...)
	due = runner.Await("began ")
	other = copies.Start(t, s.URL(), everySecond)
	other.FinishAll()
	return runner, other, due
}

func TestAQuickJobRunsOnceAPeriod(t *testing.T) {
	s := Server(t)
	// The last copy asks when the run is over, so only the minimum hold can stop it.
	slow := redistest.NewProxy(t, s.Addr)
	slow.SetDelay(50 * time.Millisecond)
	var all []*copies.Copy
	for _, url := range []string{s.URL(), s.URL(), slow.URL()} {
		c := copies.Start(t, url, everySecond)
		c.FinishAll()
		all = append(all, c)
	}
	runs := func() []string {
		return slices.Concat(all[0].After("began "), all[1].After("began "), all[2].After("began "))
	}
	redistest.Eventually(t, "two runs, and a skip by the slow copy", func() bool {
		dues := slices.Sorted(slices.Values(runs()))
		if len(slices.Compact(slices.Clone(dues))) != len(dues) {
			t.Fatalf("a period ran twice: %q", dues)
		}
		return len(dues) >= 2 && all[2].Count("another copy has this run") > 0
	})
}

func TestTheScheduleGoesOnAfterAnOutage(t *testing.T) {
	s := Server(t)
	network := redistest.NewProxy(t, s.Addr)
	network.Refuse()
	c := copies.Start(t, network.URL(), everySecond)
	c.FinishAll()
	c.Await("ERROR this copy missed the run")
	c.HasNot("began")
	network.Heal()
	c.Await("the run is done")
}

func TestAKilledRunKeepsItsPeriodAndTheNextOneRuns(t *testing.T) {
	s := Server(t)
	runner, other, due := startPair(t, s)
	runner.Kill()
	other.Await("the run is done")
	other.HasNot("began " + due)
	if left := PTTL(s, "report:"+due); left <= 0 {
		t.Fatalf("the killed run's key has %v left", left)
	}
}

func TestAStoppedCopyFinishesItsRun(t *testing.T) {
	s := Server(t)
	runner, other, due := startPair(t, s)
	runner.Stop()
	other.Await("the run is done") // by now the signal has long arrived
	runner.HasNot("interrupted")
	runner.Finish()
	runner.Exits(0)
	runner.Await("the run is done due=" + due)
	Equal(t, "the number of its runs", runner.Count("began"), 1)
}

func TestARunThatLosesItsLockStopsAndIsReported(t *testing.T) {
	s := Server(t)
	runner, other, due := startPair(t, s, "-ttl=2500ms")
	s.Do("DEL", "report:"+due)
	runner.Await("interrupted " + due)
	runner.Await("ERROR the run failed due=" + due)
	other.Kill()
	runner.AwaitCount("began", 2)
	Equal(t, "the number of runs of that period", runner.Count("began "+due)+other.Count("began "+due), 1)
}

func TestAJobThatFailsOnAnotherLockIsNotTakenForASkip(t *testing.T) {
	s := Server(t)
	c := copies.Start(t, s.URL(), everySecond)
	c.Fail()
	c.Await("ERROR the run failed due=" + c.Await("began "))
}

// These two call runOnce in this process, where the period is the default 10 s.
func TestACopyThatWakesVeryLateDoesNotRun(t *testing.T) {
	s := Server(t)
	runOnce(context.Background(), Open(t, s.URL()), time.Now().Add(-*period), func(context.Context, time.Time) error {
		t.Error("it ran, although the minimum hold of an earlier run could have ended")
		return nil
	})
}

func TestAShortOutageOnlyDelaysARun(t *testing.T) {
	s := Server(t)
	network := redistest.NewProxy(t, s.Addr)
	network.Refuse()
	healAfterTheFirstTry := lualock.WithObserver(func(context.Context, lualock.Event) { network.Heal() })
	client := Open(t, network.URL(), lualock.WithCommandTimeout(500*time.Millisecond), healAfterTheFirstTry)
	runs := 0
	runOnce(context.Background(), client, time.Now(), func(context.Context, time.Time) error {
		runs++
		return nil
	})
	Equal(t, "the number of runs", runs, 1)
}

func TestTheProgramRunsItsReport(t *testing.T) {
	c := copies.StartMain(t, Server(t).URL(), everySecond)
	c.Await("writing the report")
	c.Stop()
	c.Exits(0)
	c.Await("the run is done")
}

//go:build unix

package main

import (
	"os"
	"strings"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// awaitLooks returns once the waiter has asked for the lock, and been refused, n more times.
func awaitLooks(t *testing.T, proxy *redistest.Proxy, n int) {
	t.Helper()
	n += harness.Count(proxy, "acquire")
	redistest.Eventually(t, "the waiter asks again", func() bool { return harness.Count(proxy, "acquire") > n })
}

func (w *wrapper) complaints() string {
	text, err := os.ReadFile(w.stderr)
	ok(w.t, err)
	return string(text)
}

func TestRunIsSilentUntilItsHolderTurnsOutNeverToExpireAndThenSaysSoOnce(t *testing.T) {
	srv := server(t)
	srv.Do("SET", "job", "billing-7\x1b[2J", "EX", 3600)
	proxy := redistest.NewProxy(t, srv.Addr)
	w := wrap(t, proxy.URL(), "echo ran")
	awaitLooks(t, proxy, 3)
	wantSame(t, "an ordinary wait", w.complaints(), "")

	srv.Do("PERSIST", "job")
	redistest.Eventually(t, "the line comes", func() bool { return w.complaints() != "" })
	awaitLooks(t, proxy, 3)
	srv.Do("DEL", "job")
	w.says("ran").exits(0, `waiting: "job" is held by "billing-7\x1b[2J", and never expires`)
	wantSame(t, "lines", strings.Count(w.complaints(), "\n"), 1)

	srv.Do("SET", "job", "billing-7")
	o := cli(t, srv.URL(), "run", "-w", "1", "job", "--", "true").expect(t, 1, "billing-7")
	wantSame(t, "lines of a short wait", strings.Count(o.stderr, "\n"), 1)
}

func TestRunTellsAPersonWhoItWaitsFor(t *testing.T) {
	onConsole(t, `"$0" run --label web1 --min-hold 1h job -- true; locked true`).shows(`waiting: "job" is held for the minimum hold of`)
}

func TestRunBlamesItsParentOnlyIfThatIsInTheWay(t *testing.T) {
	srv := server(t)
	parent := hold(t, srv.URL(), "job", lualock.WithSemaphore(2))
	hold(t, srv.URL(), "job", lualock.WithSemaphore(2))
	blamed := func(token lualock.Token, flags ...string) bool {
		cmd := command(t, srv.URL(), append(append([]string{"run", "-n"}, flags...), "job", "--", "true")...)
		cmd.Env = append(cmd.Env, "LUALOCK_NAME=job", "LUALOCK_TOKEN="+string(token))
		return strings.Contains(finish(t, cmd).expect(t, 1).stderr, "waits on itself")
	}
	wantSame(t, "an exclusive hold inside a permit", blamed(parent.Token()), true)
	wantSame(t, "a permit that another can free", blamed(parent.Token(), "--semaphore", "2"), false)
	wantSame(t, "a parent whose hold has ended", blamed("gone"), false)
}

func TestRunCanGiveTheMinimumHoldBackSoThatARetryRuns(t *testing.T) {
	srv := server(t)
	job := func(script string, flags ...string) outcome {
		args := append(append([]string{"run", "-n", "-E", "0", "--min-hold", "1h"}, flags...), "job", "--", "sh", "-c", script)
		return cli(t, srv.URL(), args...)
	}
	for script, code := range map[string]int{"exit 3": 3, "kill -KILL $$": 137} {
		wantSame(t, "stderr", job(script, "--release-on-failure").expect(t, code).stderr, "")
		wantNoKeys(t, srv)
	}
	job("echo ran", "--release-on-failure").expect(t, 0, "ran")
	wantSame(t, "output after a success", job("echo ran", "--release-on-failure").expect(t, 0, "minimum hold").stdout, "")

	srv.Do("DEL", "job")
	job("exit 3").expect(t, 3)
	wantSame(t, "keys without the flag", srv.Keys(), []string{"job"})
}

func TestGivingTheMinimumHoldBackHidesNoLoss(t *testing.T) {
	srv := server(t)
	w := wrap(t, srv.URL(), "echo started; read _; exit 3", "--min-hold", "1h", "--release-on-failure").says("started")
	srv.Do("SET", "job", "rival")
	w.proceed().exits(exitLost, "lost")
	wantSame(t, "the rival's key", srv.Do("GET", "job"), "rival")
}

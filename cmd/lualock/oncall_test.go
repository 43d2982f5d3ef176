//go:build unix

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/harness"
)

// Each test here sets up one way in which a job gets stuck, and asks one command why.

func TestOneCommandExplainsALeakedKey(t *testing.T) {
	srv := server(t)
	srv.Do("SET", "job[1]", longAgo)
	queue(t, srv.URL(), "job[1]")
	cli(t, srv.URL(), "status", "job[1]").expect(t, 0).matches(t, `job\[1\] +held +1 +- +never +`+longAgo).
		says(t, "has no TTL, so it will not go by itself", `lualock audit 'job\[1]'`)
	cli(t, srv.URL(), "audit", `job\[1]`).expect(t, exitFindings, "stored time has passed")
}

func TestReapWithAShortTTLFreesALeakThatStoresNoTime(t *testing.T) {
	srv := server(t)
	srv.Do("SET", "job", 1)
	waiter := harness.Enqueue(context.Background(), t, harness.Open(t, srv.URL()), "job")
	cli(t, srv.URL(), "status", "job").expect(t, 0).says(t, "give the lock another name", "--expire 1s")
	cli(t, srv.URL(), "reap", "--expire", "1s", "--apply", "--backup", filepath.Join(t.TempDir(), "leak.jsonl"), "job").expect(t, 0)
	ok(t, harness.Granted(t, waiter).Release())
}

func TestOneCommandExplainsAHungHolder(t *testing.T) {
	srv := server(t)
	wrap(t, srv.URL(), "echo started; read never", "--label", "web1:42").says("started")
	next := wrap(t, srv.URL(), "echo ran", "--label", "web2:7")
	awaitWaiter(t, srv)
	queue(t, srv.URL(), "job", lualock.WithShared(), lualock.WithLabel("report 3"))

	o := cli(t, srv.URL(), "status", "job").expect(t, 0).matches(t, `\n1 +exclusive +\d+s +web2:7\n2 +shared +\d+s +"report 3"\n`).
		says(t, "web1:42 asked for the lock", "renews the lock, even while its work hangs")
	_, revoke, _ := strings.Cut(o.stdout, "Next:\n  lualock ")
	inShell(t, srv.URL(), `"$0" `+revoke).expect(t, 0, "revoked job")
	next.says("ran").exits(0)
}

func TestOneCommandExplainsADeadWaiter(t *testing.T) {
	srv, key := server(t), protocol.QueueKey("job")
	hold(t, srv.URL(), "job")
	dead := wrap(t, srv.URL(), "true", "--label", "web2:7")
	awaitWaiter(t, srv)
	ok(t, dead.cmd.Process.Kill())
	_ = dead.cmd.Wait()

	// A queue keeps its own time: its field 'until' minus its TTL. Removing the TTL stops that clock, so the test can set it.
	wantSame(t, "queues stopped", srv.Do("PERSIST", key), int64(1))
	var placeEnds int64
	_, err := fmt.Sscan(srv.Do("HGET", key, fmt.Sprint("place:", srv.Do("HGET", key, "next:"))).(string), &placeEnds)
	ok(t, err)
	statusAfter := func(silence time.Duration, flags ...string) outcome {
		srv.Do("HSET", key, "until", placeEnds-(protocol.PlaceLease-silence).Milliseconds()-1)
		return cli(t, srv.URL(), append([]string{"status", "job"}, flags...)...).expect(t, 0)
	}
	statusAfter(1500*time.Millisecond, "--json").fields(t, "queue.0.label", "web2:7", "queue.0.silent", false, "queue.0.place_ms", 3500)
	statusAfter(3*time.Second).says(t, "Waiter 1, web2:7, has fallen silent and may be dead", "loses its place in 2s")
	statusAfter(5*time.Second, "--json").fields(t, "waiters", 0, "queue", []any{})
}

func TestOneCommandExplainsAJobThatWaitsOnItself(t *testing.T) {
	for _, flags := range [][2]string{{"", ""}, {"--shared", ""}, {"--semaphore=1", "--semaphore=1"}, {"--semaphore=2", "--semaphore=3"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			srv := server(t)
			if flags[0] == "--shared" {
				hold(t, srv.URL(), "job", lualock.WithShared(), lualock.WithTTL(time.Hour)) // the refusal will name this one
			}
			inner := fmt.Sprintf(`exec "$0" run %s job -- true 2>&1`, flags[1])
			outer := append(strings.Fields("run "+flags[0]), "job", "--", "sh", "-c", inner, command(t, "").Path)
			w := startWrapper(t, command(t, srv.URL(), outer...))
			outcome{stdout: w.line()}.says(t, `waiting: "job" is held by`, "inside a lualock run that holds it, so the job waits on itself")
		})
	}
}

func TestOneCommandExplainsASemaphoreAskedForWithTwoLimits(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "job", lualock.WithSemaphore(3))
	cli(t, srv.URL(), "run", "-n", "--semaphore", "5", "job", "--", "true").expect(t, 1, "a limit of 3", "a limit of 5")
	queue(t, srv.URL(), "job", lualock.WithSemaphore(5))
	queue(t, srv.URL(), "job", lualock.WithSemaphore(3))
	cli(t, srv.URL(), "status", "job").expect(t, 0).matches(t, `\n1 +semaphore of 5 .*\n2 +semaphore of 3 `).
		says(t, "Waiter 1 asks for a semaphore with a limit of 5, but the holders have a semaphore with a limit of 3")
	cli(t, srv.URL(), "status", "--json", "job").fields(t, "limit", 3, "queue.0.limit", 5, "queue.0.shared", true)
}

func TestOneCommandExplainsAStuckRedissonLock(t *testing.T) {
	srv := server(t)
	name := plant(srv, "redisson-watchdog")[0].Key
	queue(t, srv.URL(), name)
	cli(t, srv.URL(), "status", name).expect(t, 0, "(a key of Redisson)").says(t, "This is a Redisson lock", "forceUnlock()")
	cli(t, srv.URL(), "status", "--json", name).fields(t, "library", "Redisson", "held", true, "holders.0.token", "")
}

//go:build unix

package main

import (
	"io"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

const (
	// idle keeps a script alive and running its traps, for a minute at most.
	idle = `i=0; while [ $((i+=1)) -lt 1200 ]; do sleep 0.05; done`
	// stubborn starts a grandchild that ignores TERM, and prints its pid.
	stubborn = `sh -c 'trap "" TERM; echo $$; exec sleep 60' & `
)

func TestRunKillsTheWholeGroupBeforeTheLeaseEnds(t *testing.T) {
	for name, c := range map[string]struct {
		flags  []string
		cutOff bool
		cause  string
	}{
		"cut off":      {[]string{"--ttl", "5", "--grace", "1.9"}, true, "no renewal"},
		"maximum hold": {[]string{"--max-hold", "5"}, false, "maximum hold"},
	} {
		t.Run(name, func(t *testing.T) {
			srv := server(t)
			proxy := redistest.NewProxy(t, srv.Addr)
			w := wrap(t, proxy.URL(), `trap 'echo TERM; exit 0' TERM; `+stubborn+idle, c.flags...)
			grandchild := w.pid()
			if c.cutOff {
				proxy.Blackhole()
			}
			w.says("TERM")
			proxy.Blackhole() // no release gets through, so the key shows when the lease ends
			if !isRunning(grandchild) {
				t.Fatal("the grandchild got no grace")
			}
			redistest.Eventually(t, "the grandchild dies", func() bool { return !isRunning(grandchild) })
			if srv.Do("EXISTS", "job") != int64(1) {
				t.Fatal("the group outlived the lease")
			}
			w.exits(exitLost, c.cause)
		})
	}
}

func TestRunStopsTheCommandWhenTheLockIsTaken(t *testing.T) {
	srv := server(t)
	w := wrap(t, srv.URL(), `trap 'echo TERM; exit 0' TERM; echo $$; kill -STOP $$; `+idle, "--ttl", "3")
	w.pid()
	srv.Do("SET", "job", "rival")
	w.says("TERM").exits(exitLost, "lost")
	if srv.Do("GET", "job") != "rival" {
		t.Fatal("the rival's lock was touched")
	}
}

func TestRunKillsTheGroupThoughItCannotPrint(t *testing.T) {
	srv := server(t)
	r, broken, err := os.Pipe()
	ok(t, err)
	defer broken.Close()
	ok(t, r.Close())
	cmd := command(t, srv.URL(), "run", "--ttl", "3", "job", "--", "sh", "-c", stubborn+"wait")
	cmd.Stderr = broken
	w := startWrapper(t, cmd)
	grandchild := w.pid()
	ok(t, cmd.Process.Signal(syscall.SIGTSTP)) // which prints a notice
	srv.Do("DEL", "job")
	w.exits(exitLost)
	if isRunning(grandchild) {
		t.Fatal("the grandchild runs on")
	}
}

func TestRunReportsALossThatShowsOnlyAtRelease(t *testing.T) {
	srv := server(t)
	// The test would time out if an empty group were given the rest of this grace.
	w := wrap(t, srv.URL(), "sleep 600 & echo $!; read x", "--ttl", "1h", "--grace", "10m")
	leftover := w.pid()
	srv.Do("DEL", "job")
	w.proceed().exits(exitLost, "lost")
	if isRunning(leftover) {
		t.Fatal("the command's child runs on")
	}
}

func TestRunKeepsTheExitCodeIfTheReleaseFails(t *testing.T) {
	proxy := redistest.NewProxy(t, server(t).Addr)
	w := wrap(t, proxy.URL(), "echo ready; read x; exit 5").says("ready")
	proxy.Refuse()
	w.proceed().exits(5, "left to expire")
}

func TestRunTakesTheCommandAlongWhenKilled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	w := wrap(t, server(t).URL(), "echo ready; read x; echo survived").says("ready")
	ok(t, w.cmd.Process.Kill())
	w.exits(-1)
	_, _ = io.WriteString(w.stdin, "\n")
	if rest, err := io.ReadAll(w.stdout); err != nil || len(rest) > 0 {
		t.Fatalf("the command said %q, %v", rest, err)
	}
}

//go:build unix

package main

import (
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	srv := server(t)
	leak(srv, 3, longAgo)
	wantSame(t, "stderr", cli(t, srv.URL(), "audit", "lock:*").expect(t, 1).stderr, "")

	cmd := command(t, srv.URL(), "audit", "lock:*")
	terminal, err := pty.Start(cmd)
	ok(t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // Linux ends it with an error
	_ = cmd.Wait()
	if !strings.HasPrefix(string(screen), "\rkeys matched: 3") || !strings.Contains(string(screen), " \rKeys that match") {
		t.Fatalf("the terminal got %q", screen)
	}
}

// interruptAt presses Ctrl-C when the nth command of that name is on its way, and
// answers no SCAN after that.
func interruptAt(t *testing.T, srv *redistest.Server, name string, nth int64, args ...string) outcome {
	proxy := redistest.NewProxy(t, srv.Addr)
	cmd := command(t, proxy.URL(), args...)
	process := make(chan *os.Process, 1)
	var seen atomic.Int64
	proxy.OnCommand(func(sent []string) redistest.Action {
		if sent[0] == name && seen.Add(1) == nth {
			_ = (<-process).Signal(os.Interrupt)
		}
		if sent[0] == "SCAN" && seen.Load() >= nth {
			return redistest.MuteAfter
		}
		return redistest.Forward
	})
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	ok(t, cmd.Start())
	process <- cmd.Process
	_ = cmd.Wait()
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}.expect(t, exitInterrupted).fields(t, "complete", false)
}

func TestCtrlCReportsWhatWasDone(t *testing.T) {
	srv, file := server(t), newBackup(t)
	const n = 3000
	leak(srv, n, longAgo)
	audited := interruptAt(t, srv, "SCAN", 2, "audit", "--json", "lock:*").field(t, "matched").(float64)
	listed := len(interruptAt(t, srv, "SCAN", 2, "list", "--json", "lock:*").field(t, "locks").([]any))
	o := interruptAt(t, srv, "EVALSHA", 100, "reap", "--apply", "--backup", file, "--json", "lock:*")
	gone := n - int(srv.Do("DBSIZE").(int64))
	if audited == 0 || listed == 0 || gone == 0 || gone == n {
		t.Fatalf("audited %v, listed %d and deleted %d of %d", audited, listed, gone, n)
	}
	o.fields(t, "deleted", gone)
	cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", gone)
}

//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// interruptAt sends the signal when the nth command of that name is on its way, and
// answers no SCAN after that.
func interruptAt(t *testing.T, srv *redistest.Server, sig syscall.Signal, name string, nth int64, args ...string) outcome {
	proxy := redistest.NewProxy(t, srv.Addr)
	cmd := command(t, proxy.URL(), args...)
	process := make(chan *os.Process, 1)
	var seen atomic.Int64
	proxy.OnCommand(func(sent []string) redistest.Action {
		if sent[0] == name && seen.Add(1) == nth {
			_ = (<-process).Signal(sig)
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
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}.expect(t, 128+int(sig)).fields(t, "complete", false)
}

func TestASignalEndsAScanWithAReportOfWhatWasDone(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			if sig == syscall.SIGHUP && signal.Ignored(sig) {
				t.Skip("the tests run under nohup")
			}
			srv, file := server(t), newBackup(t)
			const n = 3000
			leak(srv, n, longAgo)
			audited := interruptAt(t, srv, sig, "SCAN", 2, "audit", "--json", "lock:*").field(t, "matched").(float64)
			listed := len(interruptAt(t, srv, sig, "SCAN", 2, "list", "--json", "lock:*").field(t, "locks").([]any))
			o := interruptAt(t, srv, sig, "EVALSHA", 100, "reap", "--all", "--apply", "--backup", file, "--json", "lock:*")
			gone := n - int(srv.Do("DBSIZE").(int64))
			if audited == 0 || listed == 0 || gone == 0 || gone == n {
				t.Fatalf("audited %v, listed %d and deleted %d of %d", audited, listed, gone, n)
			}
			o.fields(t, "deleted", gone, "next_commands.0", "lualock restore "+shellWord(file))
			wantSame(t, "keys listed", len(o.field(t, "keys").([]any)), gone)
			cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", gone)
		})
	}
}

// inShell runs a script in which $0 is lualock.
func inShell(t *testing.T, url, script string, args ...string) outcome {
	t.Helper()
	cmd := command(t, url)
	sh, err := exec.LookPath("sh")
	ok(t, err)
	cmd.Path, cmd.Args = sh, append([]string{"sh", "-c", script, cmd.Path}, args...)
	return finish(t, cmd)
}

func TestReapSaysHowToUndoItThoughNobodyReadsItsList(t *testing.T) {
	srv, file := server(t), newBackup(t)
	const n = 20_000 // whose lines are more than a pipe holds
	leak(srv, n, longAgo)
	o := inShell(t, srv.URL(), `"$0" reap --all --apply --backup "$1" 'lock:*' | head -n 1`, file)
	gone := n - int(srv.Do("DBSIZE").(int64))
	o.expect(t, 0, fmt.Sprint("deleted ", gone, " keys"), "lualock restore ", "broken pipe")
	cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", gone)
}

func TestASignalEndsAReapWhoseReaderHasStalledWithHowToUndoIt(t *testing.T) {
	srv, file := server(t), newBackup(t)
	const n = 5000 // and the list of one batch is more than a pipe holds
	leak(srv, n, longAgo)
	w := startWrapper(t, command(t, srv.URL(), "reap", "--all", "--json", "--apply", "--backup", file, "lock:*"))
	w.says("{")
	ok(t, w.cmd.Process.Signal(syscall.SIGTERM))
	w.exits(143, "lualock restore ")
	outcome{stderr: w.complaints()}.expect(t, 0, fmt.Sprint("deleted ", n-srv.Do("DBSIZE").(int64), " keys"))
}

func TestABackupThatCouldSaveNothingIsRemoved(t *testing.T) {
	srv, file := server(t), newBackup(t)
	leak(srv, 3000, longAgo)
	// A limit on the size of files fails a write as a full disk does. It counts in blocks of 512 or 1,024 bytes.
	limited := func(blocks string) outcome {
		return inShell(t, srv.URL(), `ulimit -f "$2" && exec "$0" reap --apply --backup "$1" 'lock:*'`, file, blocks)
	}
	for blocks, step := range map[string]string{"0": "create the backup", "2": "write the backup"} {
		if o := limited(blocks).expect(t, exitFailure, step); strings.Contains(o.stdout, "restore") {
			t.Fatalf("it offers a file that is gone:\n%s", o.stdout)
		}
		_, err := os.Stat(file)
		wantSame(t, "the file is gone", os.IsNotExist(err), true)
		wantSame(t, "keys", srv.Do("DBSIZE"), int64(3000))
	}

	limited("150").expect(t, exitFailure, "write the backup", "lualock restore ") // room for one batch, and not for all
	cli(t, srv.URL(), "restore", file).expect(t, 0)
	wantSame(t, "keys", srv.Do("DBSIZE"), int64(3000))
}

func TestRestoreReadsAPipeAndStillChecksAllOfItFirst(t *testing.T) {
	srv, scratch := server(t), t.TempDir()
	leak(srv, 1500, longAgo)
	file := reapAll(t, srv, "1h")
	inShell(t, srv.URL(), `{ cat "$1"; echo oops; } | TMPDIR=$2 "$0" restore /dev/stdin`, file, scratch).expect(t, exitFailure, "line 1502")
	wantSame(t, "keys", srv.Do("DBSIZE"), int64(0))
	inShell(t, srv.URL(), `cat "$1" | TMPDIR=$2 "$0" restore -`, file, scratch).expect(t, 0, "Restored: 1500")
	left, err := os.ReadDir(scratch)
	ok(t, err)
	wantSame(t, "copies left behind", len(left), 0)
}

func TestASignalEndsARestoreThatWaitsForItsPipe(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	ok(t, syscall.Mkfifo(fifo, 0o600))
	w := startWrapper(t, command(t, server(t).URL(), "restore", fifo))
	writer, err := os.OpenFile(fifo, os.O_WRONLY, 0) // returns once the command has the other end
	ok(t, err)
	defer writer.Close()
	ok(t, w.cmd.Process.Signal(syscall.SIGTERM))
	w.exits(143, "interrupted")
}

//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// wrapper is a lualock run in progress, with no terminal.
type wrapper struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	stderr string // a file
}

// wrap runs a shell script under the lock "job".
func wrap(t *testing.T, url, script string, flags ...string) *wrapper {
	t.Helper()
	return startWrapper(t, command(t, url, append(append([]string{"run"}, flags...), "job", "--", "sh", "-c", script)...))
}

func startWrapper(t *testing.T, cmd *exec.Cmd) *wrapper {
	t.Helper()
	pipe := func() (*os.File, *os.File) {
		r, w, err := os.Pipe()
		ok(t, err)
		t.Cleanup(func() { _, _ = r.Close(), w.Close() })
		return r, w
	}
	inR, inW := pipe()
	outR, outW := pipe()
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	ok(t, err)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = inR, outW, &syscall.SysProcAttr{Setsid: true}
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}
	ok(t, errors.Join(cmd.Start(), outW.Close(), stderr.Close()))
	return &wrapper{t, cmd, inW, bufio.NewReader(outR), stderr.Name()}
}

func (w *wrapper) line() string {
	w.t.Helper()
	line, err := w.stdout.ReadString('\n')
	ok(w.t, err)
	return strings.TrimSpace(line)
}

func (w *wrapper) says(want string) *wrapper {
	w.t.Helper()
	if got := w.line(); got != want {
		w.t.Fatalf("the command said %q, want %q", got, want)
	}
	return w
}

// pid reads the number of a process that the script has started.
func (w *wrapper) pid() int {
	w.t.Helper()
	pid, err := strconv.Atoi(w.line())
	ok(w.t, err)
	return pid
}

// proceed lets the script past a read.
func (w *wrapper) proceed() *wrapper {
	_, err := fmt.Fprintln(w.stdin)
	ok(w.t, err)
	return w
}

func (w *wrapper) exits(code int, phrases ...string) {
	w.t.Helper()
	_ = w.cmd.Wait()
	stderr, err := os.ReadFile(w.stderr)
	ok(w.t, err)
	outcome{code: w.cmd.ProcessState.ExitCode(), stderr: string(stderr)}.expect(w.t, code, phrases...)
}

func isRunning(pid int) bool { return syscall.Kill(pid, 0) == nil }

func wantNoKeys(t *testing.T, srv *redistest.Server) {
	t.Helper()
	if keys := srv.Keys(); len(keys) > 0 {
		t.Fatalf("left behind: %q", keys)
	}
}

func awaitWaiter(t *testing.T, srv *redistest.Server) {
	t.Helper()
	client, err := lualock.Open(srv.URL())
	ok(t, err)
	defer client.Close()
	redistest.Eventually(t, "the wrapper queues", func() bool {
		state, err := client.Inspect(context.Background(), "job")
		return err == nil && state.Waiters == 1
	})
}

func TestRunRefusesBadUsageBeforeAnyIO(t *testing.T) {
	proxy := redistest.NewProxy(t, server(t).Addr)
	for line, cause := range map[string]string{
		"":                                     "name is missing",
		"-- true":                              "name is missing",
		"job":                                  "command is missing",
		"job --":                               "command is missing",
		"job true":                             "put -- between",
		"job ls -l":                            "put -- between",
		"my job -- true":                       "one name",
		"-n -w 1 job -- true":                  "do not go together",
		"-E 256 job -- true":                   "0 to 255",
		"--ttl 0 job -- true":                  "TTL",
		"--max-hold 0 job -- true":             "maximum hold",
		"--semaphore 0 job -- true":            "semaphore",
		"-s --fence job -- true":               "fence",
		"--grace 12 job -- true":               "under 12s, or raise --ttl",
		"--grace 4 --max-hold 10 job -- true":  "under 4s, or raise --max-hold",
		"--min-hold 9 --max-hold 5 job -- env": "above the maximum",
	} {
		cli(t, proxy.URL(), strings.Fields("run "+line)...).expect(t, exitUsage, cause)
	}
	if n := proxy.Accepted(); n != 0 {
		t.Fatalf("%d connections were made", n)
	}
}

func TestRunExitsAsAShellWouldAndReleases(t *testing.T) {
	srv, dir := server(t), t.TempDir()
	ok(t, os.WriteFile(dir+"/plain", []byte("#!/bin/sh\n"), 0o600))
	ok(t, os.WriteFile(dir+"/crlf", []byte("#!/bin/sh\r\n"), 0o700))
	for _, c := range []struct {
		code int
		says string
		args []string
	}{
		{0, "$HOME; * --ttl", []string{"job", "--", "echo", "$HOME;", "*", "--ttl"}},
		{0, "-job", []string{"--", "-job", "--", "printenv", "LUALOCK_NAME"}},
		{42, "", []string{"job", "--", "sh", "-c", "exit 42"}},
		{137, "", []string{"job", "--", "sh", "-c", "kill -KILL $$"}},
		{127, "not found", []string{"job", "--", "no-such-command"}},
		{127, "not found", []string{"job", "--", ""}},
		{127, "no such file", []string{"--min-hold", "1h", "job", "--", dir + "/missing"}},
		{127, "interpreter", []string{"job", "--", "crlf"}},
		{126, "permission denied", []string{"job", "--", dir + "/plain"}},
		{126, "not executable", []string{"job", "--", "plain"}},
		{126, "cannot run", []string{"job", "--", dir}},
	} {
		cmd := command(t, srv.URL(), append([]string{"run"}, c.args...)...)
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH")+":"+dir)
		finish(t, cmd).expect(t, c.code, c.says)
		wantNoKeys(t, srv)
	}
}

func TestRunTellsTheCommandOfItsOwnHoldOnly(t *testing.T) {
	srv := server(t)
	cmd := command(t, srv.URL(), "run", "job", "--", "sh", "-c", `echo "$LUALOCK_NAME ${LUALOCK_FENCE-none}"; echo "$LUALOCK_TOKEN"; read x`)
	cmd.Env = append(cmd.Env, "LUALOCK_FENCE=7", "LUALOCK_NAME=outer")
	w := startWrapper(t, cmd).says("job none")
	host, _ := os.Hostname()
	if token := w.line(); token != srv.Do("GET", "job") || lualock.Token(token).Label() != fmt.Sprintf("%s:%d", host, cmd.Process.Pid) {
		t.Fatalf("token %q", token)
	}
	w.proceed().exits(0)
	wrap(t, srv.URL(), `test "$LUALOCK_FENCE" -gt 7`, "--fence").exits(0)
}

func TestRunSaysWhoHoldsABusyLock(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "job", lualock.WithLabel("the-rival"))
	wrap(t, srv.URL(), "exit 9", "-n").exits(1, "the-rival")
	wrap(t, srv.URL(), "exit 9", "-w", "0", "-E", "0").exits(0, "the-rival")
	wrap(t, srv.URL(), "exit 9", "-w", "1", "-E", "3").exits(3, "the-rival")
}

func TestRunWaitsByDefault(t *testing.T) {
	srv := server(t)
	rival := hold(t, srv.URL(), "job")
	w := wrap(t, srv.URL(), "exit 9")
	awaitWaiter(t, srv)
	ok(t, rival.Release())
	w.exits(9)
}

func TestRunSharesUpToItsLimit(t *testing.T) {
	srv := server(t)
	reader := hold(t, srv.URL(), "job", lualock.WithShared())
	wrap(t, srv.URL(), "exit 9", "-ns").exits(9)
	ok(t, reader.Release())
	hold(t, srv.URL(), "job", lualock.WithSemaphore(2))
	wrap(t, srv.URL(), "exit 9", "-n", "--semaphore", "2").exits(9)
	hold(t, srv.URL(), "job", lualock.WithSemaphore(2))
	wrap(t, srv.URL(), "exit 9", "-ns", "--semaphore", "2").exits(1)
}

func TestRunExitsAtOnceAndLeavesTheMinimumHold(t *testing.T) {
	srv := server(t)
	wrap(t, srv.URL(), "true", "--min-hold", "1h").exits(0)
	wrap(t, srv.URL(), "true", "-n").exits(1, "minimum hold")
}

func TestRunDoesNotCallAnOutageBusy(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "job")
	proxy := redistest.NewProxy(t, srv.Addr)
	proxy.OnCommand(func(cmd []string) redistest.Action {
		if cmd[0] == "PING" || cmd[0] == "CLUSTER" { // first contact
			return redistest.Forward
		}
		return redistest.CutBefore
	})
	wrap(t, proxy.URL(), "true", "-w", "0.5", "-E", "0").exits(exitFailure)
	proxy.Refuse()
	wrap(t, proxy.URL(), "true", "-E", "0").exits(exitUnavailable)
}

func TestRunLeavesTheQueueOnASignal(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "job")
	w := wrap(t, srv.URL(), "true")
	awaitWaiter(t, srv)
	ok(t, w.cmd.Process.Signal(syscall.SIGTERM))
	w.exits(143)
	if keys := srv.Keys(); len(keys) != 1 {
		t.Fatalf("the place is still there: %q", keys)
	}
}

func TestRunForwardsSignalsAndHoldsUntilTheCommandEnds(t *testing.T) {
	srv := server(t)
	for name, sig := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1} {
		w := wrap(t, srv.URL(), "ulimit -c 0; trap 'echo caught; read x; exit 5' "+name+"; echo ready; "+idle).says("ready")
		ok(t, w.cmd.Process.Signal(sig))
		w.says("caught")
		wrap(t, srv.URL(), "true", "-n").exits(1)
		w.proceed().exits(5)
		wantNoKeys(t, srv)
	}
}

func TestRunKeepsNohupInForce(t *testing.T) {
	cmd := command(t, server(t).URL(), "run", "job", "--", "sh", "-c", "kill -HUP $PPID $$; exit 5")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap "" HUP; exec "$@"`, "sh"}, cmd.Args...)
	startWrapper(t, cmd).exits(5)
}

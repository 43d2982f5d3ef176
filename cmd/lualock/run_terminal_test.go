//go:build unix

package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// console is a terminal on which a bash script runs.
type console struct {
	t        *testing.T
	keyboard *os.File

	mu     sync.Mutex // guards screen
	screen string
}

// onConsole runs the script, in which `locked SCRIPT` runs another under a lock.
func onConsole(t *testing.T, script string) *console {
	t.Helper()
	cmd := command(t, server(t).URL())
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip(err)
	}
	script = strings.ReplaceAll(script, "locked ", `"$0" run job -- sh -c `)
	cmd.Path, cmd.Args = bash, []string{"bash", "-c", script, cmd.Path}
	keyboard, err := pty.Start(cmd)
	ok(t, err)
	c := &console{t: t, keyboard: keyboard}
	go func() { _, _ = io.Copy(c, keyboard) }()
	t.Cleanup(func() {
		_, _, _ = keyboard.Close(), cmd.Process.Kill(), cmd.Wait()
		t.Logf("the screen:\n%s", c.text())
	})
	return c
}

func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.screen += string(p)
	return len(p), nil
}

func (c *console) text() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.screen
}

func (c *console) shows(phrase string) *console {
	c.t.Helper()
	redistest.Eventually(c.t, "the screen shows "+phrase, func() bool { return strings.Contains(c.text(), phrase) })
	return c
}

func (c *console) press(keys string) *console {
	c.t.Helper()
	_, err := c.keyboard.WriteString(keys)
	ok(c.t, err)
	return c
}

func TestRunLendsTheTerminalAndGivesItBack(t *testing.T) {
	for name, line := range map[string]string{
		"alone":             `locked 'read x; echo "got $x"'`,
		"into a pipe":       `locked 'read x; echo "got $x"' | cat`,
		"out of a pipe":     `true | locked 'read x </dev/tty; echo "got $x"'`,
		"nested":            `"$0" run outer -- locked 'read x; echo "got $x"'`,
		"beside a pager":    `set -m; locked 'echo; while echo 2>&-; do sleep 0.05; done' | { read x; read x </dev/tty; echo "got $x"; }`,
		"after a bad start": `"$0" run job -- /no/such/file; read x; echo "got $x"`,
	} {
		t.Run(name, func(t *testing.T) {
			onConsole(t, line+`; echo over; read y; echo "then $y"`).
				press("one\n").shows("got one").shows("over").press("two\n").shows("then two")
		})
	}
}

func TestRunDeliversCtrlCOnce(t *testing.T) {
	// QUIT reaches the script by the same route as INT. So if INT were delivered twice, the second would arrive before QUIT.
	const counter = `locked 'ulimit -c 0; trap "n=\$((n+1)); echo caught" INT; trap "echo total \$n; exit" QUIT; echo ready; ` + idle + `'`
	for name, line := range map[string]string{"directly": counter, "through the wrapper": counter + " </dev/null"} {
		t.Run(name, func(t *testing.T) {
			onConsole(t, "set -m; "+line).shows("ready").press("\x03").shows("caught").press("\x1c").shows("total 1")
		})
	}
}

func TestRunCannotBeSuspended(t *testing.T) {
	for name, line := range map[string]string{
		"the command": `locked 'echo ready; read x; echo "got $x"'`,
		"the wrapper": `locked 'trap "exit 0" QUIT; echo ready; ` + idle + `' </dev/null`,
	} {
		t.Run(name, func(t *testing.T) {
			c := onConsole(t, "set -m; "+line+`; echo "code $?"`).shows("ready").press("\x1a").shows("cannot be suspended")
			if name == "the command" {
				c.press("one\n").shows("got one")
			} else {
				c.press("\x1c")
			}
			c.shows("code 0")
		})
	}
}

func TestRunInTheBackgroundLeavesTheTerminalAlone(t *testing.T) {
	onConsole(t, `set -m; locked 'read x; echo "got $x"' & read y; echo "shell $y"; fg >/dev/null; echo "code $?"`).
		shows("waits for the terminal").press("one\n").shows("shell one").press("two\n").shows("got two").shows("code 0")
}

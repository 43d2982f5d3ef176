// Package copies runs an example program several times at once, as real processes.
//
// Each copy is the test binary, started again. Unlike a harness.Child, a copy gets
// flags, and the test can read its log and its exit status.
package copies

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const modeEnv = "LUALOCK_TEST_COPY"

// Main is the body of a TestMain. In the test process it runs the tests, and in a copy it runs the program. main is
// the program as a user runs it. controlled is the same program, but calls Work in place of its real work.
func Main(m *testing.M, main func(), controlled func() error) {
	switch os.Getenv(modeEnv) {
	case "":
		os.Exit(redistest.Main(m))
	case "main":
		go followOrders()
		main()
	default:
		go followOrders()
		flag.Parse()
		if err := controlled(); err != nil {
			log.Fatal(err)
		}
	}
}

// results has what the next calls of Work return.
var results = make(chan error, 16)

// followOrders runs in a copy. It reads the lines that Finish, FinishAll and Fail write to the copy's standard input.
func followOrders() {
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		switch orders.Text() {
		case "finish":
			results <- nil
		case "finish all":
			close(results)
		case "fail":
			results <- fmt.Errorf("trouble with another lock: %w, %w, %w", lualock.ErrHeld, lualock.ErrLost, lualock.ErrUnavailable)
		}
	}
	// Standard input ends when the test binary dies, even if that had no time to clean up. So no copy outlives it.
	os.Exit(3)
}

// Work runs in a copy, and lasts until the test ends it or ctx does.
// It prints "began NAME", and then "ended NAME" or "interrupted NAME".
func Work(ctx context.Context, name string) error {
	fmt.Println("began", name)
	if ctx.Err() == nil {
		select {
		case err := <-results:
			fmt.Println("ended", name)
			return err
		case <-ctx.Done():
		}
	}
	fmt.Println("interrupted", name)
	return context.Cause(ctx)
}

// Copy is one process. Only the test's own goroutine may call its methods.
type Copy struct {
	t      *testing.T
	cmd    *exec.Cmd
	orders io.Writer
	output output
	exited chan struct{}
}

// Start starts a copy whose work the test controls. It is killed when the test ends.
func Start(t *testing.T, url string, flags ...string) *Copy {
	t.Helper()
	return start(t, "controlled", url, flags)
}

// StartMain is Start for the program as a user runs it.
func StartMain(t *testing.T, url string, flags ...string) *Copy {
	t.Helper()
	return start(t, "main", url, flags)
}

func start(t *testing.T, mode, url string, flags []string) *Copy {
	t.Helper()
	c := &Copy{t: t, cmd: exec.Command(os.Args[0], flags...), exited: make(chan struct{})}
	// By default the race detector sleeps for a second at each exit.
	c.cmd.Env = append(os.Environ(), modeEnv+"="+mode, "LUALOCK_URL="+url, "GORACE=atexit_sleep_ms=0")
	c.cmd.Stdout, c.cmd.Stderr = &c.output, &c.output
	var err error
	c.orders, err = c.cmd.StdinPipe()
	harness.OK(t, err)
	harness.OK(t, c.cmd.Start())
	go func() {
		defer close(c.exited)
		_ = c.cmd.Wait() // Exits reads the status
	}()
	t.Cleanup(func() {
		c.Kill()
		if c.Count("DATA RACE") > 0 {
			t.Error("a copy had a data race")
		}
		if t.Failed() {
			t.Logf("copy %d printed:\n%s", c.cmd.Process.Pid, c.output.String())
		}
	})
	return c
}

// Finish makes the running Work succeed, or else the next one.
func (c *Copy) Finish() { c.order("finish") }

// FinishAll makes every Work succeed at once from now on. It must be the last order.
func (c *Copy) FinishAll() { c.order("finish all") }

// Fail makes the running Work fail, or else the next one. The error matches ErrHeld,
// ErrLost and ErrUnavailable, so the program can mistake it for one about its own lock.
func (c *Copy) Fail() { c.order("fail") }

func (c *Copy) order(line string) {
	_, err := fmt.Fprintln(c.orders, line)
	harness.OK(c.t, err)
}

// Stop sends SIGTERM, and does not wait. Windows has no such signal, so there it skips the test.
func (c *Copy) Stop() {
	c.t.Helper()
	if runtime.GOOS == "windows" {
		c.t.Skip("Windows cannot send SIGTERM")
	}
	harness.OK(c.t, c.cmd.Process.Signal(syscall.SIGTERM))
}

// Kill ends the copy as a crash would.
func (c *Copy) Kill() {
	_ = c.cmd.Process.Kill() // it may have exited already
	<-c.exited
}

// Exits waits for the copy to end, and checks its exit status.
func (c *Copy) Exits(status int) {
	c.t.Helper()
	harness.Receive(c.t, c.exited)
	harness.Equal(c.t, "the exit status", c.cmd.ProcessState.ExitCode(), status)
}

// After returns what follows text, in each whole line so far that has it.
func (c *Copy) After(text string) (rests []string) {
	lines := strings.Split(c.output.String(), "\n")
	for _, line := range lines[:len(lines)-1] {
		if _, rest, found := strings.Cut(line, text); found {
			rests = append(rests, rest)
		}
	}
	return rests
}

// Count counts the lines so far that have text.
func (c *Copy) Count(text string) int { return len(c.After(text)) }

// Await waits for a line that has text, and returns what follows text in the first one.
func (c *Copy) Await(text string) string {
	c.t.Helper()
	c.AwaitCount(text, 1)
	return c.After(text)[0]
}

// AwaitCount waits until at least n lines have text.
func (c *Copy) AwaitCount(text string, n int) {
	c.t.Helper()
	redistest.Eventually(c.t, fmt.Sprintf("%d line(s) with %q", n, text), func() bool { return c.Count(text) >= n })
}

// HasNot fails the test if a line so far has text.
func (c *Copy) HasNot(text string) {
	c.t.Helper()
	harness.Equal(c.t, fmt.Sprintf("the number of lines with %q", text), c.Count(text), 0)
}

// output is what a copy has printed. mu owns text.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

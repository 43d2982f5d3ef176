package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	if os.Getenv("LUALOCK_TEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(redistest.Main(m))
}

// server makes the test parallel and gives it a real server of its own.
func server(t *testing.T) *redistest.Server {
	t.Helper()
	t.Parallel()
	return redistest.Get(t)
}

// command is this binary acting as lualock, with LUALOCK_URL set to url.
func command(t testing.TB, url string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	// The race detector would otherwise sleep for a second at exit.
	cmd.Env = append(os.Environ(), "LUALOCK_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0", "LUALOCK_URL="+url, "REDIS_URL=")
	return cmd
}

type outcome struct {
	code           int
	stdout, stderr string
}

func finish(t testing.TB, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func cli(t testing.TB, url string, args ...string) outcome {
	t.Helper()
	return finish(t, command(t, url, args...))
}

// expect checks the exit code, and that the output has each of the phrases.
func (o outcome) expect(t testing.TB, code int, phrases ...string) outcome {
	t.Helper()
	if o.code != code {
		t.Fatalf("exit code %d, want %d:\n%s%s", o.code, code, o.stdout, o.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(o.stdout+o.stderr, phrase) {
			t.Fatalf("no %q in:\n%s%s", phrase, o.stdout, o.stderr)
		}
	}
	if (code == exitUsage || code == exitUnavailable || code == exitFailure) && strings.Count(o.stderr, "\n") != 1 {
		t.Fatalf("want one line on stderr, got:\n%s", o.stderr)
	}
	return o
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// hold takes a lock through the library, until the test ends.
func hold(t testing.TB, url, name string, opts ...lualock.Option) *lualock.Lock {
	t.Helper()
	l, err := harness.Open(t, url).TryAcquire(context.Background(), name, opts...)
	ok(t, err)
	t.Cleanup(func() { _ = l.Release() })
	return l
}

// queue starts a wait through the library, and returns once it is last in the lock's queue. It lasts until the test ends.
func queue(t testing.TB, url, name string, opts ...lualock.Option) {
	t.Helper()
	harness.Enqueue(context.Background(), t, harness.Open(t, url), name, opts...)
}

// matches checks standard output against a regular expression.
func (o outcome) matches(t testing.TB, pattern string) outcome {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(o.stdout) {
		t.Fatalf("%s does not match:\n%s", pattern, o.stdout)
	}
	return o
}

// says checks that standard output has each of the phrases, wherever its lines are wrapped.
func (o outcome) says(t testing.TB, phrases ...string) outcome {
	t.Helper()
	outcome{stdout: strings.Join(strings.Fields(o.stdout), " ")}.expect(t, 0, phrases...)
	return o
}

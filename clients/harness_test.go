//go:build unix

// Package clients_test runs the Python, Node and Java clients' own tests on real servers.
// What all clients have in common is tested in the package scenarios.
//
// A test's name decides which target runs it: TestPython... is for
// make test-python, TestNode... for make test-node, and TestJava... for make test-java.
package clients_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

// A version says which libraries a client runs on. The numbers are in python/pyproject.toml and java/pom.xml.
type version string

const (
	oldest version = "oldest"
	newest version = "newest"
)

// onEachVersion runs the test on the oldest supported library and on the newest, in parallel.
func onEachVersion(t *testing.T, test func(*testing.T, version)) {
	t.Parallel()
	for _, v := range []version{oldest, newest} {
		t.Run(string(v), func(t *testing.T) {
			t.Parallel()
			test(t, v)
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return content
}

// need skips the test unless the command succeeds. Under make test it fails instead.
func need(t *testing.T, what string, probe *exec.Cmd) {
	t.Helper()
	if out, err := probe.CombinedOutput(); err != nil && os.Getenv("LUALOCK_TEST_REQUIRE") != "" {
		t.Fatalf("%s is missing: %v\n%s", what, err, out)
	} else if err != nil {
		t.Skipf("%s is missing, and make test would install it", what)
	}
}

// run fails the test with the command's output if it fails.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

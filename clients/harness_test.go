//go:build unix

// Package clients_test runs the Python and Node clients' tests on a real
// server, and checks that they share locks with Go.
package clients_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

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

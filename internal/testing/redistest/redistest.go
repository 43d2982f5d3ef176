// Package redistest gives tests real Redis servers, and a proxy that puts
// network faults between a client and a server.
//
// Servers run in Docker if there is an engine, and otherwise from the
// redis-server on PATH. With neither, a test that asks for one is skipped.
// They listen on 127.0.0.1, and are removed however the test binary ends.
//
// The environment changes these choices:
//
//	LUALOCK_TEST_IMAGE    the image to run in place of redis:7
//	LUALOCK_TEST_BACKEND  docker or local, to allow only that back end
//	LUALOCK_TEST_REQUIRE  1 turns the skip into a failure
//	LUALOCK_TEST_REPORT   a file that also gets the line naming the back end
//
// If the environment names an image or a back end that is not available, the test always fails.
package redistest

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"
)

// waitLimit bounds every wait, and is long enough for a loaded machine.
const waitLimit = 20 * time.Second

// Options describes a server that differs from the plain one.
type Options struct {
	Args []string // further arguments for redis-server
	TLS  bool     // add a TLS port that requires a client certificate
	Unix bool     // add a unix socket
}

// Main runs the tests and then removes every server. Call it from TestMain:
//
//	os.Exit(redistest.Main(m))
func Main(m *testing.M) int {
	code := m.Run()
	if err := endRun(); err != nil {
		fmt.Fprintln(os.Stderr, "redistest:", err)
		return 1
	}
	return code
}

// Get lends a plain server to this test alone, and resets it for the next one on cleanup. Call it after t.Parallel, or
// each waiting test keeps a server to itself.
func Get(t testing.TB) *Server {
	t.Helper()
	n, err := plainServers.borrow()
	requireServer(t, err)
	t.Cleanup(func() {
		if err := plainServers.giveBack(n); err != nil {
			t.Errorf("redistest: %v", err)
		}
	})
	return n.server(t)
}

// Start starts a fresh server and removes it on cleanup.
func Start(t testing.TB, o Options) *Server {
	t.Helper()
	n, err := newNode(o)
	requireServer(t, err)
	s := n.server(t)
	t.Cleanup(s.Close)
	return s
}

// Launch is Start for a program that is not a test. The caller closes the
// server. Methods that would fail a test panic instead.
func Launch(o Options) (*Server, error) {
	n, err := newNode(o)
	if err != nil {
		return nil, fmt.Errorf("redistest: %w", err)
	}
	return n.server(nil), nil
}

// Eventually polls cond until it holds, and fails the test after 20 seconds.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !cond(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v in vain: %s", waitLimit, what)
		}
	}
}

func requireServer(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errUnavailable) && os.Getenv("LUALOCK_TEST_REQUIRE") != "1" {
		t.Skipf("redistest: %v", err)
	}
	if err != nil {
		t.Fatalf("redistest: %v", err)
	}
}

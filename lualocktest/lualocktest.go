// Package lualocktest lets you test code that uses lualock with no Redis at
// hand. It runs the real scripts on an in-process server (miniredis).
//
// A server that is started in a [testing/synctest] bubble runs on the bubble's
// clock, so a test of a loss, an outage or a long hold does not wait in real
// time. Any other server runs in real time. docs/testing.md has examples.
package lualocktest

import (
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/inproc"
)

// Server is an in-process server. It is safe for concurrent use.
type Server struct {
	t        testing.TB
	server   *inproc.Server
	inBubble bool
}

// NewServer starts a server that stops when the test ends. It fails the test if it cannot.
// To use the server in a bubble, call NewServer in that bubble, with the bubble's t.
func NewServer(t testing.TB) *Server {
	t.Helper()
	server, err := inproc.Start()
	if err != nil {
		t.Fatalf("lualocktest: start the server: %v", err)
	}
	t.Cleanup(server.Close)
	return &Server{t, server, inproc.InBubble()}
}

// URL returns the server's address, for code that calls [lualock.Open] itself.
//
// Outside a bubble it is a redis:// URL that any Redis client or process can dial.
// In a bubble the server has no socket, since a read from one would stop the clock.
// The URL then works only with [lualock.Open] and [lualock.OpenQuorum] in that
// bubble, and they do not call a dial function that their options give. Any other
// client fails to connect.
//
// URL fails the test if it is called in a bubble and the server was started outside.
func (s *Server) URL() string {
	s.t.Helper()
	if inproc.InBubble() && !s.inBubble {
		s.t.Fatal("lualocktest: this server was started outside the synctest bubble, and its socket would stop the bubble's clock: " +
			"call NewServer inside synctest.Test")
	}
	return s.server.URL()
}

// Client returns a new client that is closed when the test ends. Its command
// timeout is 1 s unless opts set another. A bad option fails the test.
// The client is opened with [Server.URL], so what that says of bubbles holds here too.
func (s *Server) Client(opts ...lualock.ClientOption) *lualock.Client {
	s.t.Helper()
	client, err := lualock.Open(s.URL(), append([]lualock.ClientOption{lualock.WithCommandTimeout(time.Second)}, opts...)...)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		if err := client.Close(); err != nil {
			s.t.Log(err)
		}
	})
	return client
}

// Lose deletes a lock behind its holders' backs, as an eviction would. They
// learn of it at their next renewal, Extend or Release. To see a lock's context
// end soon, run the test in a bubble, or give the lock a short TTL.
func (s *Server) Lose(name string) { s.server.Delete(name) }

// SetDown makes the server unreachable, or reachable again. It keeps its keys,
// and their TTLs go on running.
func (s *Server) SetDown(down bool) { s.server.SetDown(down) }

// Package lualocktest lets you test code that uses lualock with no Redis at
// hand. It runs the real scripts on an in-process server (miniredis), on which
// TTLs run in real time.
package lualocktest

import (
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/inproc"
)

// Server is an in-process server. It is safe for concurrent use.
type Server struct {
	t      testing.TB
	server *inproc.Server
}

// NewServer starts a server that stops when the test ends. It fails the test if it cannot.
func NewServer(t testing.TB) *Server {
	t.Helper()
	server, err := inproc.Start()
	if err != nil {
		t.Fatalf("lualocktest: start the server: %v", err)
	}
	t.Cleanup(server.Close)
	return &Server{t, server}
}

// URL returns the server's address, for code that calls [lualock.Open] itself.
func (s *Server) URL() string { return s.server.URL() }

// Client returns a new client that is closed when the test ends. Its command
// timeout is 1 s unless opts set another. A bad option fails the test.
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
// learn of it at their next renewal, Extend or Release, so give a lock a short
// TTL to see its context end soon.
func (s *Server) Lose(name string) { s.server.Delete(name) }

// SetDown makes the server unreachable, or reachable again. It keeps its keys,
// and their TTLs go on running.
func (s *Server) SetDown(down bool) { s.server.SetDown(down) }

package redistest

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"testing"

	"github.com/gomodule/redigo/redis"
)

// A Server is a real Redis server. Its methods are safe for concurrent use.
//
// They share one connection, logged in as the ACL user "redistest", so they
// keep working whatever a test does to requirepass or the default user.
type Server struct {
	Addr    string // 127.0.0.1:port
	TLSAddr string // set by Options.TLS
	Socket  string // set by Options.Unix

	t    testing.TB // nil after Launch
	node *node
}

func (n *node) server(t testing.TB) *Server {
	s := &Server{Addr: address(n.spec.port), t: t, node: n}
	if n.spec.tlsPort != 0 {
		s.TLSAddr = address(n.spec.tlsPort)
	}
	if n.spec.unix {
		s.Socket = filepath.Join(n.spec.dir, socketFile)
	}
	return s
}

// URL returns the redis:// URL of Addr.
func (s *Server) URL() string { return "redis://" + s.Addr }

// Addresses returns each server's Addr.
func Addresses(servers []*Server) (all []string) {
	for _, s := range servers {
		all = append(all, s.Addr)
	}
	return all
}

// AdminLogin returns the login of the user "redistest", which may do anything.
func (s *Server) AdminLogin() *url.Userinfo {
	return url.UserPassword(s.node.admin.user, s.node.admin.password)
}

// TLSConfig returns the roots and client certificate for TLSAddr, as a copy
// that the caller may change.
func (s *Server) TLSConfig() *tls.Config { return s.node.tls.Clone() }

// Version returns redis_version, such as "7.0.15". Valkey gives the version of
// Redis that it is compatible with.
func (s *Server) Version() string { return s.node.version }

// Try runs a command. Text comes back as string, integers as int64, arrays as
// []any and a null as nil.
func (s *Server) Try(cmd string, args ...any) (any, error) {
	reply, err := s.node.admin.do(cmd, args...)
	if err != nil {
		return nil, err
	}
	return withStrings(reply), nil
}

func withStrings(reply any) any {
	switch reply := reply.(type) {
	case []byte:
		return string(reply)
	case []any:
		for i := range reply {
			reply[i] = withStrings(reply[i])
		}
	}
	return reply
}

// Do is Try, but fails the test on an error.
func (s *Server) Do(cmd string, args ...any) any {
	if s.t != nil {
		s.t.Helper()
	}
	reply, err := s.Try(cmd, args...)
	s.must(cmd, err)
	return reply
}

// Keys returns the keys of the selected database, sorted.
func (s *Server) Keys() []string {
	keys, err := redis.Strings(s.node.admin.do("KEYS", "*"))
	s.must("KEYS", err)
	slices.Sort(keys)
	return keys
}

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.must("kill", s.node.kill()) }

// Restart kills the server if it is up, and starts it on the same ports with
// its first configuration and no data. A member of a topology keeps what it has
// saved of its role.
func (s *Server) Restart() {
	s.Kill()
	_, err := s.node.boot()
	s.must("restart", err)
}

// Pause freezes the server. Its connections stay open and its clock runs on.
func (s *Server) Pause() { s.must("pause", s.node.setPaused(true)) }

// Resume undoes Pause.
func (s *Server) Resume() { s.must("resume", s.node.setPaused(false)) }

// Close removes the server. Only one from Launch needs it.
func (s *Server) Close() { s.must("close", s.node.remove()) }

func (s *Server) must(what string, err error) {
	if err == nil {
		return
	}
	message := fmt.Sprintf("redistest: %s on %s: %v", what, s.Addr, err)
	if s.t == nil {
		panic(message)
	}
	s.t.Helper()
	s.t.Fatal(message)
}

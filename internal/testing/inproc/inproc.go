// Package inproc runs a stand-in for Redis inside the process, for the
// quickstart and for users' tests. It proves nothing about real Redis.
package inproc

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
)

// Server is miniredis behind a relay. miniredis has no running clock, so the
// relay moves it forward before each request. The relay also keeps the port
// while the server plays dead.
type Server struct {
	redis    *miniredis.Miniredis
	listener net.Listener
	relays   sync.WaitGroup

	mu    sync.Mutex // guards the rest
	clock time.Time
	down  bool
	conns map[net.Conn]struct{}
}

// Start returns a Server on a loopback port. It must be closed.
func Start() (*Server, error) {
	redis, err := miniredis.Run()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		redis.Close()
		return nil, err
	}
	s := &Server{redis: redis, listener: listener, clock: time.Now(), conns: map[net.Conn]struct{}{}}
	s.relays.Add(1)
	go s.accept()
	return s, nil
}

// URL returns the server's redis:// URL.
func (s *Server) URL() string { return "redis://" + s.listener.Addr().String() }

// Delete removes a key from every database.
func (s *Server) Delete(key string) {
	for db := range 16 {
		s.redis.DB(db).Del(key)
	}
}

// SetDown cuts every connection, and each new one until it is called with false.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
	if down {
		for conn := range s.conns {
			_ = conn.Close()
		}
	}
}

// Close stops the server and waits for its goroutines.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.SetDown(true)
	s.relays.Wait()
	s.redis.Close()
}

func (s *Server) accept() {
	defer s.relays.Done()
	for {
		client, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.mu.Lock()
		if s.down {
			_ = client.Close()
		} else {
			s.conns[client] = struct{}{}
			s.relays.Add(1)
			go s.relay(client)
		}
		s.mu.Unlock()
	}
}

func (s *Server) relay(client net.Conn) {
	defer s.relays.Done()
	if server, err := net.Dial("tcp", s.redis.Addr()); err == nil {
		s.relays.Add(1)
		go func() {
			defer s.relays.Done()
			_, _ = io.Copy(client, server)
			_ = client.Close()
		}()
		_, _ = io.Copy(clockedWriter{s, server}, client)
		_ = server.Close()
	}
	_ = client.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, client)
}

type clockedWriter struct {
	server *Server
	to     io.Writer
}

func (w clockedWriter) Write(request []byte) (int, error) {
	w.server.advanceClock()
	return w.to.Write(request)
}

func (s *Server) advanceClock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Whole milliseconds, as in Redis, where a live key's PTTL is never a fraction.
	if elapsed := time.Since(s.clock).Truncate(time.Millisecond); elapsed > 0 {
		s.redis.FastForward(elapsed)
		s.clock = s.clock.Add(elapsed)
	}
}

// Package inproc runs a stand-in for Redis inside the process, for the
// quickstart and for users' tests. It proves nothing about real Redis.
package inproc

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/lualock/lualock/internal/wire"
)

// Server wraps miniredis. We accept the connections ourselves and pass them to it. That lets us move its clock forward
// before each request, and keep the port while the server pretends to be down.
type Server struct {
	redis         *miniredis.Miniredis
	inBubble      bool
	url           string
	stopListening func()

	clockMu sync.Mutex // guards clock
	clock   time.Time  // the time up to which miniredis has counted its TTLs down

	mu     sync.Mutex // guards the rest
	down   bool
	closed bool
	conns  map[net.Conn]struct{}
}

// Start returns a Server, which must be closed. It listens on a loopback port. In a
// testing/synctest bubble it has no socket, and only lualock can reach its URL.
func Start() (*Server, error) {
	s := &Server{redis: miniredis.NewMiniRedis(), inBubble: InBubble(), clock: time.Now(), conns: map[net.Conn]struct{}{}}
	listen := s.listenOnLoopback
	if s.inBubble {
		listen = s.listenInProcess
	}
	if err := listen(); err != nil {
		s.redis.Close()
		return nil, err
	}
	return s, nil
}

// InBubble reports whether the caller runs in a testing/synctest bubble. Go has no function for that. But only in a
// bubble does time.Now lack a monotonic reading, so only there does Round(0), which strips it, change nothing.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the difference that we look for
}

func (s *Server) listenOnLoopback() error {
	// miniredis gets a port of its own too, because it sends Cluster clients to that one.
	if err := s.redis.Start(); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.serve(conn)
		}
	}()
	s.url = "redis://" + listener.Addr().String()
	s.stopListening = func() {
		_ = listener.Close()
		<-stopped
	}
	return nil
}

// bubbleServers counts the servers that were started in bubbles, to give each its own URL.
var bubbleServers atomic.Uint64

// listenInProcess serves over net.Pipe. A bubble's clock moves while goroutines wait on a pipe, but not on a socket.
//
// A net.Pipe has no buffer, and miniredis holds its mutexes while it writes. That cannot block it for long, because
// lualock reads each connection on a goroutine that never writes.
func (s *Server) listenInProcess() error {
	// Dial is the only way to start miniredis without a listener.
	first, err := s.redis.Dial()
	if err != nil {
		return err
	}
	_ = first.Close()
	// No such file exists. Any other Redis client fails at once, and the path in its error says why.
	path := fmt.Sprintf("/lualocktest/in-a-synctest-bubble-only-lualock.Open-can-dial-this/%d", bubbleServers.Add(1))
	s.url = "unix://" + path
	s.stopListening = wire.ServeInProcess(path, func() net.Conn {
		client, server := net.Pipe()
		s.serve(server)
		return client
	})
	return nil
}

// URL returns the server's address, for lualock.Open.
func (s *Server) URL() string { return s.url }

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
	s.stopListening()
	s.mu.Lock()
	wasClosed := s.closed
	s.closed = true
	s.mu.Unlock()
	if wasClosed {
		return
	}
	// Close the connections first. A script that started during miniredis's own Close would use a nil server.
	s.redis.Server().Close()
	s.redis.Close()
}

func (s *Server) serve(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down || s.closed {
		_ = conn.Close()
		return
	}
	s.conns[conn] = struct{}{}
	s.redis.Server().ServeConn(servedConn{conn, s})
}

// servedConn is the server's end of a connection.
type servedConn struct {
	net.Conn
	server *Server
}

// Read lets keys expire before miniredis sees the request.
func (c servedConn) Read(request []byte) (int, error) {
	n, err := c.Conn.Read(request)
	c.server.advanceClock()
	return n, err
}

func (c servedConn) Close() error {
	err := c.Conn.Close()
	// At shutdown miniredis calls this under the mutex that ServeConn takes. That cannot
	// deadlock with serve, which no longer calls ServeConn once the Server is closed.
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	delete(c.server.conns, c.Conn)
	return err
}

// bubbleLead is how far the server's TIME is ahead of a bubble's clock, which starts in the year 2000.
// A fence is the time in microseconds and must have 16 digits, which it has only from September 2001.
const bubbleLead = 2 * 365 * 24 * time.Hour

func (s *Server) advanceClock() {
	s.clockMu.Lock()
	defer s.clockMu.Unlock()
	// Whole milliseconds, as in Redis, where a live key's PTTL is never a fraction.
	if elapsed := time.Since(s.clock).Truncate(time.Millisecond); elapsed > 0 {
		s.redis.FastForward(elapsed)
		s.clock = s.clock.Add(elapsed)
	}
	if s.inBubble {
		s.redis.SetTime(s.clock.Add(bubbleLead))
	}
}

//go:build unix

package faultrun

import (
	"net"
	"net/rpc"
	"sync"
	"testing"

	"github.com/anishathalye/porcupine"
)

// Store is a counter behind a fence. It lives in the test's process, where no
// fault reaches it. mu owns the fields below it.
type Store struct {
	readers chan int // whoever listens hears which worker is in the middle of an update

	mu       sync.Mutex
	highest  int64
	value    int
	accepted []porcupine.Operation
	refused  int
}

// An Update adds one to the counter, in two steps.
type Update struct {
	Worker int
	Fence  int64
	Seen   int
	SeenAt instant
}

// Read raises the fence too, or an earlier holder could write between the two steps.
func (s *Store) Read(u Update, reply *Update) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.highest = max(s.highest, u.Fence)
	*reply = Update{Fence: u.Fence, Seen: s.value, SeenAt: now()}
	select {
	case s.readers <- u.Worker:
	default:
	}
	return nil
}

// Write refuses a fence lower than one that the store has seen.
func (s *Store) Write(u Update, _ *struct{}) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u.Fence < s.highest {
		s.refused++
		return nil
	}
	s.value = u.Seen + 1
	s.accepted = append(s.accepted, porcupine.Operation{Call: int64(u.SeenAt), Output: u.Seen, Return: int64(now())})
	return nil
}

// lostAnUpdate reports whether the accepted updates cannot be put in an order
// in which each happened at once and saw all those before it.
func (s *Store) lostAnUpdate() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return 0 },
		Step: func(count, _, seen any) (bool, any) { return seen == count, count.(int) + 1 },
	}, s.accepted)
}

func (s *Store) counts() (accepted, refused int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.accepted), s.refused
}

// serve returns the address that the workers call.
func (s *Store) serve(t *testing.T) string {
	server := rpc.NewServer()
	must(t, server.Register(s))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go server.ServeConn(conn)
		}
	}()
	return listener.Addr().String()
}

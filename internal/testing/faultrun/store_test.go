//go:build unix

package faultrun

import (
	"slices"
	"sync"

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
	// The search needs memory that grows with the square of the history's length, so we check the history in short pieces.
	done := 0
	for piece := range slices.Chunk(s.accepted, 500) {
		if !porcupine.CheckOperations(porcupine.Model{
			Init: func() any { return done },
			Step: func(count, _, seen any) (bool, any) { return seen == count, count.(int) + 1 },
		}, piece) {
			return true
		}
		done += len(piece)
	}
	return false
}

func (s *Store) counts() (accepted, refused int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.accepted), s.refused
}

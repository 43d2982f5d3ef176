package wire

import "sync/atomic"

// Scope lets a caller cancel requests that are under way, and see what holds
// them up. The zero value is ready to use, and is safe for concurrent use.
type Scope struct {
	parent    *Scope
	cancelled atomic.Bool
	fault     atomic.Pointer[error]
}

// Child returns a Scope that is cancelled together with s, or by itself. s may be nil.
func (s *Scope) Child() *Scope { return &Scope{parent: s} }

// Cancel stops all further attempts. The writer checks for cancellation at the moment that it adds a request to a batch. So a
// request that is sent on the same connection after Cancel comes after every attempt of the cancelled requests.
//
// An attempt that was already written still gets its answer, and every request still gets its response.
func (s *Scope) Cancel() { s.cancelled.Store(true) }

// isCancelled reports whether s or a Scope above it was cancelled. A nil Scope never is.
func (s *Scope) isCancelled() bool {
	return s != nil && (s.cancelled.Load() || s.parent.isCancelled())
}

// Outage returns why the latest request in s has had to be sent again, as an
// ErrUnavailable, or nil if none of its attempts has failed. The requests of a Child do not count.
func (s *Scope) Outage() error {
	if fault := s.fault.Load(); fault != nil {
		return unavailable(*fault)
	}
	return nil
}

func (s *Scope) setFault(fault *error) {
	if s != nil {
		s.fault.Store(fault)
	}
}

package harness

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// Patience is how long a test waits for something that must happen. It is long enough for a busy machine.
const Patience = 30 * time.Second

// Receive fails the test if nothing arrives within Patience.
func Receive[T any](t testing.TB, ch <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(Patience):
		t.Fatal("gave up waiting")
	}
	return value
}

// CauseOf waits for ctx to end, and returns why it did.
func CauseOf(t testing.TB, ctx context.Context) error {
	t.Helper()
	Receive(t, ctx.Done())
	return context.Cause(ctx)
}

// OK fails the test on an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

// Is checks that err matches every target, and none of lualock's other sentinel errors.
func Is(t testing.TB, err error, targets ...error) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %v", targets)
	}
	sentinels := []error{lualock.ErrHeld, lualock.ErrLost, lualock.ErrReleased, lualock.ErrUnavailable, lualock.ErrClosed, lualock.ErrInvalid}
	for _, target := range append(sentinels, targets...) {
		if want := slices.Contains(targets, target); errors.Is(err, target) != want {
			t.Fatalf("errors.Is(%q, %q) is %v", err, target, !want)
		}
	}
}

// Mentions checks that err's text contains want.
func Mentions(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("error is %v, want one with %q", err, want)
	}
}

// PTTL returns what is left of the key's TTL.
func PTTL(s *redistest.Server, key string) time.Duration {
	ms := s.Do("PTTL", key).(int64)
	return time.Duration(ms) * time.Millisecond
}

// HeldBy checks that the server has l's token under l's name.
func HeldBy(t testing.TB, s *redistest.Server, l *lualock.Lock) {
	t.Helper()
	Equal(t, "the key's value", s.Do("GET", l.Name()), any(string(l.Token())))
}

// NoKeys checks that the server is empty.
func NoKeys(t testing.TB, s *redistest.Server) {
	t.Helper()
	if keys := s.Keys(); len(keys) > 0 {
		t.Fatalf("keys are left: %.80q", keys)
	}
}

// KeysGo waits until the server is empty.
func KeysGo(t testing.TB, s *redistest.Server) {
	t.Helper()
	redistest.Eventually(t, "the keyspace is empty", func() bool { return len(s.Keys()) == 0 })
}

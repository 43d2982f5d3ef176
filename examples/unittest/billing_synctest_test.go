//go:build go1.25

package billing

// These tests run inside synctest.Test, which gives them a clock of their own. That clock jumps ahead
// whenever every goroutine is waiting, so the tests keep the default TTL of 30 s and still end at once.
// Start the server inside synctest.Test, and it runs on the same clock.

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualocktest"
)

// sendSlowly stands for work that takes an hour, and stops early if its context ends.
func sendSlowly(ctx context.Context) error {
	select {
	case <-time.After(time.Hour):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func TestSendingStopsWhenTheLockIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := lualocktest.NewServer(t)
		start := time.Now()
		err := Bill(t.Context(), server.Client(), "42", func(ctx context.Context) error {
			server.Lose("invoice:42")
			return sendSlowly(ctx)
		})
		if !errors.Is(err, lualock.ErrLost) {
			t.Fatalf("got %v, want ErrLost", err)
		}
		// The client renews the lock every 10 s, and the first renewal finds it gone.
		if took := time.Since(start); took != 10*time.Second {
			t.Fatalf("sending stopped after %v, want 10s", took)
		}
	})
}

func TestSendingStopsDuringALongOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := lualocktest.NewServer(t)
		start := time.Now()
		var sentFor time.Duration
		err := Bill(t.Context(), server.Client(), "42", func(ctx context.Context) error {
			server.SetDown(true)
			err := sendSlowly(ctx)
			sentFor = time.Since(start)
			return err
		})
		if !errors.Is(err, lualock.ErrLost) {
			t.Fatalf("got %v, want ErrLost", err)
		}
		// No renewal gets through, so the work must stop before the key expires and someone else can take it.
		if sentFor >= 30*time.Second {
			t.Fatalf("sending stopped after %v, want less than the TTL", sentFor)
		}
	})
}

func TestASlowInvoiceIsNotBilledTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := lualocktest.NewServer(t)
		// Two clients stand for two processes.
		first, second := server.Client(), server.Client()
		firstDone := make(chan error, 1)
		go func() { firstDone <- Bill(t.Context(), first, "42", sendSlowly) }()

		time.Sleep(59 * time.Minute)
		if err := Bill(t.Context(), second, "42", sendSlowly); !errors.Is(err, lualock.ErrHeld) {
			t.Fatalf("the second process got %v, want ErrHeld", err)
		}
		if err := <-firstDone; err != nil {
			t.Fatalf("the first process got %v, want nil", err)
		}
	})
}

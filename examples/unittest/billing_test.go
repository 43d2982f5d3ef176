package billing

import (
	"context"
	"errors"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualocktest"
)

func TestNothingIsSentDuringAnOutage(t *testing.T) {
	server := lualocktest.NewServer(t)
	server.SetDown(true)
	err := Bill(context.Background(), server.Client(), "42", func(context.Context) error {
		t.Error("sent without the lock")
		return nil
	})
	if !errors.Is(err, lualock.ErrUnavailable) {
		t.Fatalf("got %v, want ErrUnavailable", err)
	}
}

func TestALossIsReported(t *testing.T) {
	server := lualocktest.NewServer(t)
	err := Bill(context.Background(), server.Client(), "42", func(context.Context) error {
		server.Lose("invoice:42")
		return nil
	})
	if !errors.Is(err, lualock.ErrLost) {
		t.Fatalf("got %v, want ErrLost", err)
	}
}

package lualocktest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/lualocktest"
)

func acquire(t *testing.T, c *lualock.Client, opts ...lualock.Option) *lualock.Lock {
	t.Helper()
	l, err := c.Acquire(context.Background(), "job", append(opts, lualock.WithMaxWait(20*time.Second))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Release() })
	return l
}

func TestLeasesRunOut(t *testing.T) {
	server := lualocktest.NewServer(t)
	first := acquire(t, server.Client(), lualock.WithTTL(300*time.Millisecond), lualock.WithoutRenewal())
	acquire(t, server.Client())
	if cause := context.Cause(first.Context()); !errors.Is(cause, lualock.ErrLost) {
		t.Fatalf("the first holder's cause is %v, though a second holds the lock", cause)
	}
}

func TestLoseEndsTheHoldersContext(t *testing.T) {
	server := lualocktest.NewServer(t)
	l := acquire(t, server.Client(), lualock.WithTTL(600*time.Millisecond))
	server.Lose("job")
	<-l.Context().Done()
	if err := l.Release(); !errors.Is(err, lualock.ErrLost) {
		t.Fatalf("Release = %v", err)
	}
}

func TestSetDownKeepsTheKeys(t *testing.T) {
	server := lualocktest.NewServer(t)
	client := server.Client()
	acquire(t, client)
	server.SetDown(true)
	if err := client.Ping(context.Background()); !errors.Is(err, lualock.ErrUnavailable) {
		t.Fatalf("Ping while down = %v", err)
	}
	server.SetDown(false)
	if _, err := client.TryAcquire(context.Background(), "job"); !errors.Is(err, lualock.ErrHeld) {
		t.Fatalf("TryAcquire after the outage = %v", err)
	}
}

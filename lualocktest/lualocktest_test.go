package lualocktest_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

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

func TestAnyClientCanDialTheURL(t *testing.T) {
	server := lualocktest.NewServer(t)
	l := acquire(t, server.Client())
	conn, err := redis.DialURL(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if value, err := redis.String(conn.Do("GET", "job")); err != nil || value != string(l.Token()) {
		t.Fatalf("GET = %q, %v, want the token %q", value, err, l.Token())
	}
}

// dialOptions returns each way to give a client a dial function, which counts its calls in dials.
func dialOptions(dials *atomic.Int32) map[string]lualock.ClientOption {
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	return map[string]lualock.ClientOption{
		"WithDialer":      lualock.WithDialer(dial),
		"WithDialOptions": lualock.WithDialOptions(redis.DialContextFunc(dial)),
	}
}

func TestAClientUsesItsOwnDialFunction(t *testing.T) {
	var dials atomic.Int32
	for name, option := range dialOptions(&dials) {
		acquire(t, lualocktest.NewServer(t).Client(option))
		if dials.Swap(0) == 0 {
			t.Errorf("%s: the dial function was not called", name)
		}
	}
}

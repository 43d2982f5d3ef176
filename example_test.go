package lualock_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"sync"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/inproc"
)

// quiet keeps the warnings that the examples provoke out of their output.
var quiet = lualock.WithLogger(slog.New(slog.NewTextHandler(io.Discard, nil)))

// connect stands for lualock.Open with the URL of your server.
func connect() (client *lualock.Client, disconnect func()) {
	server, err := inproc.Start()
	check(err)
	client, err = lualock.Open(server.URL(), quiet)
	check(err)
	return client, func() {
		check(client.Close())
		server.Close()
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// fencedStore refuses a write whose fence is lower than one it has seen. In SQL:
//
//	UPDATE doc SET body = $1, fence = $2 WHERE id = $3 AND fence <= $2
type fencedStore struct {
	mu    sync.Mutex
	fence int64
	body  string
}

func (s *fencedStore) write(fence int64, body string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fence < s.fence {
		return errors.New("stale fence")
	}
	s.fence, s.body = fence, body
	return nil
}

// A holder that pauses past its lease cannot know it in time. The store can.
func ExampleWithFence() {
	client, disconnect := connect()
	defer disconnect()
	ctx := context.Background()
	var store fencedStore

	// A takes the lock, and pauses just before it writes.
	a, err := client.Acquire(ctx, "doc:7", lualock.WithFence(), lualock.WithTTL(200*time.Millisecond), lualock.WithoutRenewal())
	check(err)
	staleFence, _ := a.Fence()

	check(client.Do(ctx, "doc:7", func(_ context.Context, b *lualock.Lock) error {
		fence, _ := b.Fence()
		return store.write(fence, "B's text")
	}, lualock.WithFence()))

	fmt.Println("A:", store.write(staleFence, "A's text"))
	fmt.Println("stored:", store.body)
	// Output:
	// A: stale fence
	// stored: B's text
}

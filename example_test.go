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

var errStaleFence = errors.New("stale fence")

// fencedStore refuses a fence that is lower than one it has seen. A read raises
// the fence too. Otherwise an earlier holder could still write after that read,
// and the reader would overwrite an update that it never saw.
//
// docs/fences.md has the same store in SQL.
type fencedStore struct {
	mu    sync.Mutex
	fence int64
	body  string
}

func (s *fencedStore) read(fence int64) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fence < s.fence {
		return "", errStaleFence
	}
	s.fence = fence
	return s.body, nil
}

func (s *fencedStore) write(fence int64, body string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fence < s.fence {
		return errStaleFence
	}
	s.fence, s.body = fence, body
	return nil
}

// A holder that pauses past its lease cannot know it in time. The store can,
// if it checks and raises the fence on every read and on every write.
func ExampleWithFence() {
	client, disconnect := connect()
	defer disconnect()
	ctx := context.Background()
	store := fencedStore{body: "draft"}

	// A takes the lock, reads, and pauses just before it writes.
	a, err := client.Acquire(ctx, "doc:7", lualock.WithFence(), lualock.WithTTL(200*time.Millisecond), lualock.WithoutRenewal())
	check(err)
	fenceA, _ := a.Fence()
	readByA, err := store.read(fenceA)
	check(err)

	// B gets the lock when A's lease ends.
	check(client.Do(ctx, "doc:7", func(_ context.Context, b *lualock.Lock) error {
		fenceB, _ := b.Fence()
		readByB, err := store.read(fenceB)
		if err != nil {
			return err
		}

		// A wakes up at the worst moment: between B's read and B's write.
		fmt.Println("A writes:", store.write(fenceA, readByA+", edited by A"))
		_, err = store.read(fenceA)
		fmt.Println("A reads again:", err)

		return store.write(fenceB, readByB+", edited by B")
	}, lualock.WithFence()))

	fmt.Println("stored:", store.body)
	// Output:
	// A writes: stale fence
	// A reads again: stale fence
	// stored: draft, edited by B
}

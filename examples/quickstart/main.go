// Quickstart shows what a lock prevents. It uses the server at REDIS_URL, or
// else one inside this process.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/inproc"
)

const workers, rounds = 8, 25

func main() {
	if err := run(context.Background(), os.Stdout, os.Getenv("REDIS_URL")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, url string) error {
	if url == "" {
		server, err := inproc.Start()
		if err != nil {
			return err
		}
		defer server.Close()
		url = server.URL()
		fmt.Fprintln(out, "Using an in-process server. Set REDIS_URL to use a real one.")
	} else {
		fmt.Fprintln(out, "Using the server at REDIS_URL.")
	}

	// The lock that is lost below is lost on purpose, so its warning is left out.
	client, err := lualock.Open(url, lualock.WithLogger(slog.New(slog.NewTextHandler(io.Discard, nil))))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return err
	}
	if err := showCounter(ctx, out, client); err != nil {
		return err
	}
	return showLateHolder(ctx, out, client)
}

func showCounter(ctx context.Context, out io.Writer, client *lualock.Client) error {
	// The counter stands for a row in a database: read, think, write.
	var counter atomic.Int64
	addOne := func(ctx context.Context, _ *lualock.Lock) error {
		read := counter.Load()
		time.Sleep(time.Millisecond)
		if ctx.Err() != nil {
			return context.Cause(ctx) // the lock may be someone else's by now
		}
		counter.Store(read + 1)
		return nil
	}

	fmt.Fprintf(out, "\n%d workers each add 1 to a counter %d times, which should make %d.\n", workers, rounds, workers*rounds)
	if err := inParallel(func() error { return addOne(ctx, nil) }); err != nil {
		return err
	}
	fmt.Fprintln(out, "  without the lock:", counter.Swap(0))
	if err := inParallel(func() error { return client.Do(ctx, "quickstart:counter", addOne) }); err != nil {
		return err
	}
	fmt.Fprintln(out, "  with the lock:   ", counter.Load())
	return nil
}

func inParallel(step func() error) error {
	results := make(chan error)
	for range workers {
		go func() {
			var err error
			for i := 0; i < rounds && err == nil; i++ {
				err = step()
			}
			results <- err
		}()
	}
	var err error
	for range workers {
		err = errors.Join(err, <-results)
	}
	return err
}

func showLateHolder(ctx context.Context, out io.Writer, client *lualock.Client) error {
	const name = "quickstart:report"
	fmt.Fprintln(out, "\nA takes a lock for 300 ms, and stalls. B waits for it.")
	a, err := client.Acquire(ctx, name, lualock.WithTTL(300*time.Millisecond), lualock.WithoutRenewal(), lualock.WithLabel("A"))
	if err != nil {
		return err
	}
	return client.Do(ctx, name, func(ctx context.Context, _ *lualock.Lock) error {
		fmt.Fprintln(out, "  B has the lock. A wakes up and releases it:")
		fmt.Fprintln(out, "   ", a.Release())
		state, err := client.Inspect(ctx, name)
		for _, holder := range state.Holders {
			fmt.Fprintln(out, "  the holder is still", holder.Token.Label())
		}
		return err
	}, lualock.WithLabel("B"))
}

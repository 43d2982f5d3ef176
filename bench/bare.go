//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/protocol"
)

func encode(buffer []byte, words ...string) []byte {
	buffer = fmt.Appendf(buffer, "*%d\r\n", len(words))
	for _, word := range words {
		buffer = fmt.Appendf(buffer, "$%d\r\n%s\r\n", len(word), word)
	}
	return buffer
}

// bareCycles is the baseline: a client with almost no cost of its own. It writes SET and release.lua, unmerged, as
// prepared bytes on one socket. Like a real client, it releases a name only after it has seen the grant. It keeps two
// batches in flight, so that the server never waits for it.
func bareCycles(s setup) (func(time.Duration) (int, error), error) {
	source, err := os.ReadFile("../scripts/release.lua")
	if err != nil {
		return nil, err
	}
	conn, err := s.dial(context.Background(), "tcp", s.addr)
	if err != nil {
		return nil, err
	}
	sha, err := redis.String(redis.NewConn(conn, 0, 0).Do("SCRIPT", "LOAD", source))
	if err != nil {
		return nil, err
	}
	const token = "019b56a4-1f0e-7c3a-9d41-6f2b8e0c7a55"
	halves := min(2, s.goroutines)
	batches := make([][]byte, 2*halves) // the acquires of each half, then their releases
	for i, name := range names(s.goroutines) {
		half := i % halves
		batches[half] = encode(batches[half], "SET", name, token, "NX", "PX", "30000")
		batches[halves+half] = encode(batches[halves+half], "EVALSHA", sha, "2", name, protocol.QueueKey(name), token)
	}
	replies := bufio.NewReader(conn)
	write := func(batch int) error {
		_, err := conn.Write(batches[batch%len(batches)])
		return err
	}
	return func(d time.Duration) (cycles int, err error) {
		end := time.Now().Add(d)
		written := 0
		for ; written < halves && err == nil; written++ {
			err = write(written)
		}
		for read := 0; read < written && err == nil; read++ {
			for range s.goroutines / halves {
				line, err := replies.ReadSlice('\n')
				if bytes.Equal(line, []byte(":1\r\n")) {
					cycles++
				} else if !bytes.Equal(line, []byte("+OK\r\n")) {
					return 0, fmt.Errorf("the server answered %q: %w", line, err)
				}
			}
			if written%len(batches) != 0 || time.Now().Before(end) {
				err = write(written)
				written++
			}
		}
		return cycles, err
	}, nil
}

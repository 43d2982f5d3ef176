package main

import (
	"context"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/acltest"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestTheDocumentedACLRulesAreEnoughForEachCommand(t *testing.T) {
	s := server(t)
	as := func(command string) string { return acltest.User(t, s, "../../docs/operations.md", command) }
	leak(s, 2, longAgo)
	s.Do("SET", "lock:no-time", "1")
	s.Do("HSET", "lock:hash", "f", "v")
	hold(t, s.URL(), "lock:shared", lualock.WithShared())
	hold(t, s.URL(), "lock:queued")

	waiter, err := lualock.Open(s.URL())
	ok(t, err)
	defer waiter.Close()
	go func() { _, _ = waiter.Acquire(context.Background(), "lock:queued") }() // until Close
	redistest.Eventually(t, "a waiter", func() bool {
		state, err := waiter.Inspect(context.Background(), "lock:queued")
		return err == nil && state.Waiters == 1
	})

	file := newBackup(t)
	cli(t, as("list"), "list", "lock:*").expect(t, 0, "lock:shared", "lock:queued")
	cli(t, as("audit"), "audit", "lock:*").expect(t, 1, "lock:no-time")
	cli(t, as("reap"), "reap", "--expire", "1h", "--apply", "--backup", file, "lock:*").expect(t, 0, "Deleted: 2")
	cli(t, as("restore"), "restore", file).expect(t, 0, "Restored: 3")
}

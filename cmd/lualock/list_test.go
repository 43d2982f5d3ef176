package main

import (
	"context"
	"strings"
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestListShowsHoldersAndWaitersButNoCompanions(t *testing.T) {
	srv := server(t)
	cli(t, srv.URL(), "list", "lock:*").expect(t, 0, "No locks match")
	cli(t, srv.URL(), "list", "--json", "lock:*").expect(t, 0).fields(t, "locks", []any{}, "complete", true)

	hold(t, srv.URL(), "lock:a", lualock.WithFence(), lualock.WithLabel("web1"))
	hold(t, srv.URL(), "lock:b", lualock.WithShared())
	hold(t, srv.URL(), "other")
	waiter, err := lualock.Open(srv.URL())
	ok(t, err)
	defer waiter.Close()
	go func() { _, _ = waiter.Acquire(context.Background(), "lock:a") }()
	redistest.Eventually(t, "the waiter queues", func() bool { return srv.Do("EXISTS", protocol.QueueKey("lock:a")) == int64(1) })

	o := cli(t, srv.URL(), "list", "--json", "lock:*").expect(t, 0).fields(t,
		"locks.0.name", "lock:a", "locks.0.waiters", 1, "locks.0.holders.0.label", "web1", "locks.1.shared", true)
	wantSame(t, "locks", len(o.field(t, "locks").([]any)), 2)
	wantSame(t, "lines", strings.Count(cli(t, srv.URL(), "list", "lock:*").expect(t, 0, "web1").stdout, "\n"), 3)
}

func TestAListOfSeveralPagesIsOneDocument(t *testing.T) {
	srv := server(t)
	const n = listPage + 2500
	leak(srv, n, "token")
	wantSame(t, "locks", len(cli(t, srv.URL(), "list", "--json", "lock:*").expect(t, 0).field(t, "locks").([]any)), n)
}

package main

import (
	"strings"
	"sync/atomic"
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
	queue(t, srv.URL(), "lock:a")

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

func TestListContendedShowsTheLongestQueueFirstAndFetchesNoOtherKey(t *testing.T) {
	srv := server(t)
	cli(t, srv.URL(), "list", "--contended").expect(t, 0, "No lock that matches has waiters")
	leak(srv, 20_000, "token")
	srv.Do("SET", protocol.QueueKey("lock:1"), "no queue")
	for name, waiters := range map[string]int{"lock:a": 1, "lock:{b}": 3, "lock:c": 0, "other": 2} {
		hold(t, srv.URL(), name, lualock.WithLabel("web1"))
		for range waiters {
			queue(t, srv.URL(), name)
		}
	}
	proxy := redistest.NewProxy(t, srv.Addr)
	var received atomic.Int64
	proxy.OnReply(func(chunk []byte) bool { return received.Add(int64(len(chunk))) > 0 })

	cli(t, proxy.URL(), "list", "--contended").expect(t, 0).
		matches(t, `^NAME.*\nlock:\{b\} +3 +\w+ +held +web1\nother +2 .*\nlock:a +1 .*\n$`)
	if received.Load() > 10_000 {
		t.Fatalf("received %d bytes", received.Load())
	}
	o := cli(t, srv.URL(), "list", "--contended", "--json", "lock:*").expect(t, 0).
		fields(t, "locks.0.name", "lock:{b}", "locks.1.name", "lock:a", "complete", true)
	wantSame(t, "locks", len(o.field(t, "locks").([]any)), 2)
}

func TestTextCutsAValueThatIsNoTokenAndJSONKeepsIt(t *testing.T) {
	srv := server(t)
	session, label := strings.Repeat("é", 450), strings.Repeat("x", 256)
	srv.Do("SET", "lock:session", "x"+session, "EX", 3600)
	token := string(hold(t, srv.URL(), "lock:job", lualock.WithLabel(label)).Token())
	srv.Do("SET", "lock:lookalike", token+session, "EX", 3600)
	for _, args := range [][]string{{"list", "lock:*"}, {"status", "lock:session"}, {"status", "lock:lookalike"}} {
		if out := cli(t, srv.URL(), args...).expect(t, 0, `é"... (cut short)`).stdout; strings.Contains(out, session[:66]) {
			t.Fatalf("too much of the value is shown:\n%s", out)
		}
	}
	busy := cli(t, srv.URL(), "run", "-n", "lock:session", "--", "true").expect(t, 1, "(cut short)")
	wantSame(t, "run shows too much", strings.Contains(busy.stderr, session[:66]), false)
	cli(t, srv.URL(), "list", "lock:*").expect(t, 0, token+`"`)
	cli(t, srv.URL(), "status", "--json", "lock:session").fields(t, "holders.0.token", "x"+session)
}

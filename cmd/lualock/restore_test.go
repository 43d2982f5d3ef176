package main

import (
	"os"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func reapAll(t *testing.T, srv *redistest.Server, ttl string) (file string) {
	t.Helper()
	file = newBackup(t)
	cli(t, srv.URL(), "reap", "--expire", ttl, "--apply", "--backup", file, "lock:*").expect(t, 0)
	return file
}

func TestRestoreOverwritesNothingAndMayRunTwice(t *testing.T) {
	srv := server(t)
	leak(srv, 4, longAgo)
	file := reapAll(t, srv, "1h")
	srv.Do("SET", "lock:1", "1600000000123")
	srv.Do("SET", "lock:2", longAgo, "EX", 3600)
	srv.Do("HSET", "lock:3", "f", "v")
	theirs := dump(srv)
	cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", 1, "changed", 3)
	cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", 0, "intact", 1)
	wantSame(t, "keys restored", srv.Do("DEL", "lock:4"), int64(1))
	wantSame(t, "the other keys", dump(srv), theirs)
}

func TestRestoreRemovesOnlyTheTTLThatReapGave(t *testing.T) {
	srv := server(t)
	leak(srv, 4, "1")
	srv.Do("SET", "lock:empty", "")
	file := reapAll(t, srv, "1h")
	if ttl := srv.Do("TTL", "lock:1").(int64); ttl < 3000 || ttl > 3600 {
		t.Fatalf("the TTL is %d s", ttl)
	}
	srv.Do("SET", "lock:2", "1", "EX", 3601)
	srv.Do("SET", "lock:3", "2", "KEEPTTL")
	srv.Do("DEL", "lock:4")
	cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", 2, "changed", 3)
	for key, want := range map[string]int64{"lock:1": -1, "lock:empty": -1, "lock:2": 1, "lock:3": 1, "lock:4": -2} {
		wantSame(t, key, min(1, srv.Do("PTTL", key).(int64)), want)
	}
}

func TestRestorePutsBackAnExpiredKeyOnlyIfItHasTheWholeValue(t *testing.T) {
	srv := server(t)
	srv.Do("SET", "lock:small", strings.Repeat("\xff", 1024))
	before := dump(srv)
	srv.Do("SET", "lock:large", strings.Repeat("\xff", 1025))
	file := reapAll(t, srv, "1s")
	redistest.Eventually(t, "the keys expire", func() bool { return len(srv.Keys()) == 0 })
	cli(t, srv.URL(), "restore", "--json", file).expect(t, exitFailure, "too large").fields(t, "restored", 1, "lost", 1)
	wantSame(t, "keys", dump(srv), before)
}

func TestRestoreChecksTheWholeFileFirstAndAcceptsOneCutShort(t *testing.T) {
	srv := server(t)
	leak(srv, 1500, longAgo)
	file := reapAll(t, srv, "1h")
	whole, err := os.ReadFile(file)
	ok(t, err)
	ok(t, os.WriteFile(file, []byte(string(whole)+"oops\n"), 0o600))
	cli(t, srv.URL(), "restore", file).expect(t, exitFailure, "line 1502")
	wantSame(t, "keys", srv.Do("DBSIZE"), int64(0))
	ok(t, os.WriteFile(file, whole[:len(whole)-9], 0o600))
	cli(t, srv.URL(), "restore", file).expect(t, 0, "Restored: 1499", "cut short in line 1501")
}

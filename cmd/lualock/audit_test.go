package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestTheFoundingLeakIsExplainedClearedAndRestored(t *testing.T) {
	srv, java := server(t), jdkFixtures(t)
	long := lualock.WithTTL(time.Hour)
	hold(t, srv.URL(), "lock:live", long)
	hold(t, srv.URL(), "lock:read", long, lualock.WithShared())
	srv.Do("SET", "lock:old-code-at-work", time.Now().Add(time.Hour).UnixMilli())
	srv.Do("SET", "lock:has-ttl", longAgo, "EX", 3600)
	srv.Do("MSET", "lock:config", "on", "user:1:last-seen", longAgo)
	srv.Do("HSET", "lock:stats", "at", longAgo)
	bystanders := dump(srv)

	values := []any{longAgo, `"` + longAgo + `"`, "123e4567-e89b-12d3-a456-426614174000:" + longAgo, java.Long, java.String}
	for i, name := range java.Names {
		wantSame(t, "keys locked", srv.Do("SETNX", name.Plain, values[i%len(values)]), int64(1))
		wantSame(t, "keys unlocked", srv.Do("DEL", name.Java), int64(0))
	}
	// The leaky lock code takes over a stale lock with GETSET. That also goes through the serializer, and so creates a twin.
	const twins = 6
	for _, name := range java.Names[:twins] {
		srv.Do("GETSET", name.Java, java.String)
	}
	before, leaked := dump(srv), len(java.Names)+twins

	cli(t, srv.URL(), "audit", "lock:*").expect(t, 1, "days ago", "plain twin: ", "SETNX", "StringRedisSerializer", "lualock reap 'lock:*'")
	cli(t, srv.URL(), "audit", "--json", "lock:*").expect(t, 1).fields(t,
		"matched", leaked+6, "no_ttl", leaked+3, "findings.overdue.count", leaked, "findings.not_due.count", 1,
		"findings.no_time.count", 1, "findings.other_type.count", 1, "findings.java_name.count", twins, "java_twins", twins,
		"findings.overdue.examples.0.stored_time", "2017-07-14T02:40:00.123Z", "clean", false, "complete", true)
	file := newBackup(t)
	cli(t, srv.URL(), "reap", "--backup", file, "lock:*").expect(t, 0, fmt.Sprint("To delete: ", leaked), "dry run")
	wantSame(t, "keys after audit and a dry run", dump(srv), before)

	cli(t, srv.URL(), "reap", "--apply", "--backup", file, "--json", "lock:*").expect(t, 0).fields(t, "deleted", leaked, "skipped", 3)
	wantSame(t, "keys after reap", dump(srv), bystanders)
	cli(t, srv.URL(), "restore", "--json", file).expect(t, 0).fields(t, "restored", leaked)
	wantSame(t, "keys after restore", dump(srv), before)
}

func TestLiveLocksAndTheirCompanionsAuditClean(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "lock:a", lualock.WithFence())
	wantSame(t, "fences made to stay", srv.Do("PERSIST", protocol.FenceKey("lock:a")), int64(1))
	cli(t, srv.URL(), "audit", "*").expect(t, 0, "No findings")
}

func TestASerializedNameIsAFindingEvenWithATTL(t *testing.T) {
	srv := server(t)
	for _, name := range jdkFixtures(t).Names {
		srv.Do("SET", name.Java, "token", "EX", 3600)
	}
	for glob, name := range map[string]string{"lock:订*": "lock:订单", "*🔒": "lock:🔒", "lock:a?b": "lock:a\x00b"} {
		cli(t, srv.URL(), "audit", "--json", glob).expect(t, 1).fields(t,
			"matched", 1, "no_ttl", 0, "findings.java_name.examples.0.decoded_name", name)
	}
}

func TestEvictionWarnsAndADeniedInfoIsANote(t *testing.T) {
	t.Parallel()
	srv := redistest.Start(t, redistest.Options{Args: []string{"--maxmemory-policy", "volatile-lru"}})
	cli(t, srv.URL(), "audit", "lock:*").expect(t, 0, "Warning", "volatile-lru")

	srv.Do("ACL", "SETUSER", "reader", "on", ">secret", "~lock:*", "+@read", "+time")
	url := "redis://reader:secret@" + srv.Addr
	cli(t, url, "audit", "lock:*").expect(t, 0, "Note", "not checked")
	srv.Do("MSET", jdkFixtures(t).Names[0].Java, longAgo, "other", 1)
	cli(t, url, "audit", "lock:*").expect(t, 1, "not readable by this user")
	cli(t, url, "audit", "oth*").expect(t, exitFailure, "NOPERM")
}

func TestTheNextCommandIsQuotedAndHasNoPassword(t *testing.T) {
	srv := server(t)
	srv.Do("ACL", "SETUSER", "ops", "on", ">s3cret", "~*", "+@all")
	srv.Do("SET", "-it's $x:1", longAgo)
	for _, glob := range []string{"-it's $x:*", "*"} {
		cli(t, srv.URL(), "audit", "--json", "--url", "redis://ops:s3cret@"+srv.Addr, "--", glob).expect(t, 1).fields(t,
			"next_commands.0", "lualock reap --url redis://ops:PASSWORD@"+srv.Addr+` -- '-it'\''s $x:*'`)
	}
	for url, want := range map[string]string{
		"redis://s3cret@h/1":     "redis://PASSWORD@h/1",
		"rediss://:s3@c:ret@h":   "rediss://:PASSWORD@h",
		"unix://u:s3cret@/a@b":   "unix://u:PASSWORD@/a@b",
		"redis://u@h?password=s": "redis://u@h?password=PASSWORD",
		"redis://s@h?password=s": "redis://PASSWORD@h?password=PASSWORD",
		"redis://s@h?password=":  "redis://PASSWORD@h?password=PASSWORD",
		"redis://h?password=s&a": "redis://h?password=PASSWORD&a",
	} {
		wantSame(t, url, (&servers{flagged: []string{url}}).shownURL(), want)
	}
	wantSame(t, "a word with control bytes", shellWord("a\x1b'\xff1"), `$'a\033\047\3771'`)
}

func TestNamesCannotDriveTheTerminal(t *testing.T) {
	srv := server(t)
	srv.Do("SET", "lock:\x1b[2J\xff", longAgo)
	for verb, code := range map[string]int{"list": 0, "audit": 1, "reap": 0} {
		if o := cli(t, srv.URL(), verb, "lock:*").expect(t, code, `"lock:\x1b[2J\xff"`); strings.ContainsAny(o.stdout+o.stderr, "\x1b\r") {
			t.Fatalf("%s printed %q", verb, o)
		}
		cli(t, srv.URL(), verb, "--json", "lock:*").expect(t, code, `"bG9jazobWzJK/w=="`)
	}
}

func TestScansFetchNoLargeValueAndAuditOnlyReads(t *testing.T) {
	srv := server(t)
	const size = 4 << 20
	srv.Do("SETRANGE", "lock:large", size-1, "x")
	proxy := redistest.NewProxy(t, srv.Addr)
	var received atomic.Int64
	proxy.OnReply(func(chunk []byte) bool { return received.Add(int64(len(chunk))) > 0 })

	cli(t, proxy.URL(), "audit", "lock:*").expect(t, 1)
	sent := map[string]bool{}
	for _, cmd := range proxy.Commands() {
		sent[cmd[0]] = true
	}
	wantSame(t, "commands", slices.Sorted(maps.Keys(sent)), strings.Fields("CLUSTER GETRANGE INFO PING PTTL SCAN STRLEN TIME"))
	file := newBackup(t)
	cli(t, proxy.URL(), "list", "lock:*").expect(t, 0, "lock:large")
	cli(t, proxy.URL(), "reap", "--expire", "1h", "--apply", "--backup", file, "lock:*").expect(t, 0, "Given a TTL: 1", "too large")
	cli(t, proxy.URL(), "restore", file).expect(t, 0, "Restored: 1")
	if received.Load() > size/100 {
		t.Fatalf("received %d bytes", received.Load())
	}
}

func TestAScanExits69WithoutItsServerAnd64ForBadUsage(t *testing.T) {
	proxy := redistest.NewProxy(t, server(t).Addr)
	proxy.Refuse()
	for _, verb := range []string{"list", "audit", "reap"} {
		cli(t, proxy.URL(), verb, "lock:*").expect(t, exitUnavailable)
		cli(t, proxy.URL(), verb, "").expect(t, exitUsage, "empty")
		cli(t, "http://"+proxy.Addr, verb, "lock:*").expect(t, exitUsage, "URL")
	}
}

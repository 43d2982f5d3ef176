package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/libraries/librariestest"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestAuditNamesTheLibraryOfEachRealKeyAndSaysWhatToDo(t *testing.T) {
	srv := server(t)
	for _, key := range plant(srv) {
		code := 0 // a lock with a TTL is named, but is no finding
		if key.TTLMs < 0 {
			code = exitFindings
		}
		cli(t, srv.URL(), "audit", "--json", keyspace.Escape(key.Key)).expect(t, code).
			fields(t, "libraries.0.library", key.Library, "libraries.0.role", key.Role, "libraries.0.examples.0.key", key.Key)
	}
	o := cli(t, srv.URL(), "audit", "redisson*").expect(t, exitFindings, "Keys of Redisson").
		says(t, "DEL it together with its redisson_lock_timeout key", "Never delete it")
	if strings.Contains(o.stdout, "ordinary data") || strings.Contains(o.stdout, "--expire") {
		t.Fatalf("it gives advice that is meant for unknown keys:\n%s", o.stdout)
	}
}

func TestAHashIsReadOnlyIfItIsSmallAndItsValuesNever(t *testing.T) {
	srv := server(t)
	srv.Do("HSET", "lock:large-value", "f", strings.Repeat("x", 1<<20))
	srv.Do("EVAL", "for i = 1, 50000 do redis.call('HSET', 'lock:many-fields', i, 1) end", 0)
	proxy := redistest.NewProxy(t, srv.Addr)
	var received atomic.Int64
	proxy.OnReply(func(chunk []byte) bool { return received.Add(int64(len(chunk))) > 0 })
	cli(t, proxy.URL(), "audit", "--json", "lock:*").expect(t, exitFindings, "ordinary data").fields(t, "unread_hashes", 0)
	cli(t, proxy.URL(), "list", "lock:*").expect(t, 0, "the key is not a lock")
	if received.Load() > 20_000 {
		t.Fatalf("received %d bytes", received.Load())
	}

	cli(t, srv.URL(), "audit", "--json", "--read-all=false", "lock:*").expect(t, exitFindings, "--read-all").fields(t, "unread_hashes", 2)
	srv.Do("ACL", "SETUSER", "ops", "on", ">secret", "~*", "+@all", "-hkeys")
	cli(t, "redis://ops:secret@"+srv.Addr, "audit", "--json", "--read-all", "lock:*").expect(t, exitFindings).fields(t, "unread_hashes", 1)
}

func TestOfOtherLibrariesKeysReapTakesOnlyStringsWithExpireAndNeverAFence(t *testing.T) {
	srv := server(t)
	plant(srv)
	srv.Do("MSET", "redisson_lock_token:{lock:seconds}", 1500000000, "redisson_lock_token:{lock:millis}", longAgo)
	want := dump(srv)
	cli(t, srv.URL(), "reap", "--seconds", "--wrapped", "--apply", "--backup", newBackup(t), "*lock*").expect(t, 0)
	wantSame(t, "keys", dump(srv), want)

	cli(t, srv.URL(), "reap", "--expire", "1h", "--all", "--json", "--apply", "--backup", newBackup(t), "*lock*").expect(t, 0).
		fields(t, "given_ttl", 1, "keys.0.key", "lock:backup", "fences", 4)
	want["lock:backup"] = dump(srv)["lock:backup"]
	wantSame(t, "the other keys", dump(srv), want)
}

func TestAuditFindsANameUnderEveryStockSerializerByItsPlainPattern(t *testing.T) {
	srv := server(t)
	forms := map[string]map[string]bool{}
	for _, name := range librariestest.Names() {
		srv.Do("SET", name.Key, "token", "EX", 3600)
		if forms[string(name.Plain)] == nil {
			forms[string(name.Plain)] = map[string]bool{}
		}
		forms[string(name.Plain)][string(name.Key)] = true
	}
	for plain, keys := range forms {
		wrapped := len(keys) - 2 // one is plain, and one a Java String
		cli(t, srv.URL(), "audit", "--json", keyspace.Escape(plain)).expect(t, exitFindings).fields(t, "matched", len(keys),
			"findings.java_name.count", 1, "java_twins", 1, "findings.wrapped_name.count", wrapped, "wrapped_twins", wrapped,
			"findings.wrapped_name.examples.0.decoded_name", plain)
	}
	cli(t, srv.URL(), "audit", "--json", "lock:*").fields(t, "matched", len(srv.Keys()))
}

func TestReapTakesANameInANewWrappingOnlyWithAFlag(t *testing.T) {
	srv := server(t)
	srv.Do("MSET", `"lock:1"`, longAgo, "<string>lock:2</string>", longAgo, `"lock:3"`, "token")
	before := dump(srv)
	cli(t, srv.URL(), "audit", "lock:*").expect(t, exitFindings, "lualock reap --wrapped 'lock:*'", "decoded: lock:2")
	cli(t, srv.URL(), "reap", "--expire", "1h", "--apply", "--backup", newBackup(t), "lock:*").expect(t, 0)
	wantSame(t, "keys without the flag", dump(srv), before)
	for pattern, chosen := range map[string]int{"*lock:*": 2, `"lock:*`: 1} {
		cli(t, srv.URL(), "reap", pattern).expect(t, 0, fmt.Sprint("To delete: ", chosen)) // these match as they stand
	}

	cli(t, srv.URL(), "reap", "--wrapped", "lock:*").expect(t, 0, "lualock reap --wrapped --apply")
	file := newBackup(t)
	cli(t, srv.URL(), "reap", "--wrapped", "--apply", "--backup", file, "lock:*").expect(t, 0, "Deleted: 2")
	cli(t, srv.URL(), "restore", file).expect(t, 0)
	wantSame(t, "keys after restore", dump(srv), before)
}

package main

import (
	"testing"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/acltest"
)

func TestTheDocumentedACLRulesAreEnoughForEachCommand(t *testing.T) {
	s := server(t)
	as := func(features ...string) string { return acltest.User(t, s, "../../docs/acl.md", features...) }
	leak(s, 2, longAgo)
	s.Do("SET", "lock:no-time", "1")
	s.Do("HSET", "lock:hash", "f", "v")
	hold(t, s.URL(), "lock:shared", lualock.WithShared())
	hold(t, s.URL(), "lock:queued")
	queue(t, s.URL(), "lock:queued")
	s.Do("SET", "lock:with-ttl", "1", "EX", 3600)
	s.Do("SET", `"lock:in-json"`, "1") // which ~lock:* does not cover

	file := newBackup(t)
	cli(t, as("list"), "list", "lock:*").expect(t, 0, "lock:shared", "lock:queued")
	cli(t, as("list"), "list", "--contended").expect(t, 0, "lock:queued")
	cli(t, as("list"), "status", "lock:hash").expect(t, 0, "--read-all")
	cli(t, as("audit"), "audit", "lock:*").expect(t, 1, "lock:no-time", "lock:in-json")
	cli(t, as("reap"), "reap", "--expire", "1h", "--apply", "--backup", file, "lock:*").expect(t, 0, "Deleted: 2")
	cli(t, as("restore"), "restore", file).expect(t, 0, "Restored: 3")

	s.Do("DEL", `"lock:in-json"`)
	plant(s, "redisson-lock")
	cli(t, as("list", "hashes"), "list", "--read-all", "lock:*").expect(t, 0, "a key of Redisson")
	cli(t, as("audit", "hashes"), "audit", "--read-all", "lock:*").expect(t, 1, "Keys of Redisson")
}

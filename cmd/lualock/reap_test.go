package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestReapRefusesBadUsageBeforeItChangesAnything(t *testing.T) {
	srv, file := server(t), newBackup(t)
	leak(srv, 1, longAgo)
	ok(t, os.WriteFile(file, []byte("precious"), 0o600))
	cli(t, srv.URL(), "reap", "*").expect(t, exitUsage, "letter or digit")
	cli(t, srv.URL(), "reap", "--apply", "--backup", newBackup(t), "[l]*:*").expect(t, exitUsage, "letter or digit")
	cli(t, srv.URL(), "reap", "--apply", "lock:*").expect(t, exitUsage, "--backup")
	cli(t, srv.URL(), "reap", "--expire", "0", "lock:*").expect(t, exitUsage, "--expire")
	cli(t, srv.URL(), "reap", "--apply", "--backup", file, "lock:*").expect(t, exitUsage, "exists")
	cli(t, srv.URL(), "reap", "--apply", "--backup", file+"/below", "lock:*").expect(t, exitFailure, "create the backup")
	content, _ := os.ReadFile(file)
	wantSame(t, "the file", string(content), "precious")
	wantSame(t, "keys", srv.Keys(), []string{"lock:1"})
}

func TestReapWaitsUntilAKeyIsOldEnough(t *testing.T) {
	srv := server(t)
	srv.Do("SET", "lock:recent", time.Now().Add(-time.Hour).UnixMilli())
	srv.Do("SET", "lock:old", time.Now().Add(-3*time.Hour).UnixMilli())
	srv.Do("SET", "lock:just-now", time.Now().Add(-time.Second).UnixMilli())
	cli(t, srv.URL(), "reap", "--json", "lock:*").expect(t, 0).fields(t, "to_delete.count", 2)
	cli(t, srv.URL(), "reap", "--older-than", "2h", "--expire", "1h", "--apply", "--backup", newBackup(t), "--json", "lock:*").
		expect(t, 0).fields(t, "deleted", 1, "given_ttl", 0)
	wantSame(t, "keys", srv.Keys(), []string{"lock:just-now", "lock:recent"})
}

func TestAKeyThatChangesAfterTheScanSurvives(t *testing.T) {
	srv := server(t)
	large := strings.Repeat("x", 2000)
	srv.Do("MSET", "lock:1", longAgo, "lock:2", longAgo, "lock:3", longAgo, "lock:4", "a", "lock:5", "a", "lock:6", large, "lock:7", "")
	proxy := redistest.NewProxy(t, srv.Addr)
	retake := sync.OnceValue(func() map[string]string {
		srv.Do("MSET", "lock:1", "1500000000124", "lock:4", "b", "lock:6", large+"x", "lock:7", "b")
		srv.Do("EXPIRE", "lock:2", 7200)
		srv.Do("EXPIRE", "lock:5", 7200)
		srv.Do("DEL", "lock:3")
		srv.Do("HSET", "lock:3", "f", "v")
		return dump(srv)
	})
	proxy.OnCommand(func(cmd []string) redistest.Action {
		if cmd[0] == "EVALSHA" {
			retake()
		}
		return redistest.Forward
	})
	cli(t, proxy.URL(), "reap", "--expire", "1h", "--apply", "--backup", newBackup(t), "--json", "lock:*").
		expect(t, 0).fields(t, "changed", 7, "deleted", 0, "given_ttl", 0)
	wantSame(t, "keys", dump(srv), retake())
}

func TestEachKeyIsInAPrivateBackupBeforeItIsDeleted(t *testing.T) {
	srv, file := server(t), newBackup(t)
	leak(srv, 1500, longAgo)
	proxy := redistest.NewProxy(t, srv.Addr)
	var saved sync.Map
	isSaved := func(key string) bool {
		_, found := saved.Load(key)
		return found
	}
	proxy.OnCommand(func(cmd []string) redistest.Action {
		if cmd[0] == "EVALSHA" && !isSaved(cmd[3]) {
			// Reading the file for every key would make the proxy slower than the command's timeout.
			content, _ := os.ReadFile(file)
			for _, quoted := range strings.Split(string(content), `"`) {
				saved.Store(quoted, true)
			}
			if !isSaved(cmd[3]) {
				t.Errorf("%s is not in the backup", cmd[3])
			}
		}
		return redistest.Forward
	})
	cli(t, proxy.URL(), "reap", "--apply", "--backup", file, "lock:*").expect(t, 0, "Deleted: 1500", "lualock restore ")
	info, err := os.Stat(file)
	ok(t, err)
	if runtime.GOOS != "windows" {
		wantSame(t, "mode", info.Mode(), os.FileMode(0o600))
	}
}

func TestCountsHoldWhenAReplyIsLost(t *testing.T) {
	srv := server(t)
	proxy := redistest.NewProxy(t, srv.Addr)
	var armed atomic.Bool
	proxy.OnCommand(func(cmd []string) redistest.Action {
		if cmd[0] == "EVAL" && armed.Swap(false) {
			return redistest.CutAfter
		}
		return redistest.Forward
	})
	losingAReply := func(args ...string) outcome {
		srv.Do("SCRIPT", "FLUSH")
		armed.Store(true)
		o := cli(t, proxy.URL(), args...).expect(t, 0)
		wantSame(t, "still armed", armed.Load(), false)
		return o
	}
	for value, count := range map[string]string{longAgo: "deleted", "token": "given_ttl"} {
		leak(srv, 1, value)
		file := newBackup(t)
		losingAReply("reap", "--expire", "1h", "--apply", "--backup", file, "--json", "lock:*").fields(t, count, 1, "changed", 0)
		losingAReply("restore", "--json", file).fields(t, "restored", 1, "intact", 0)
	}
}

func TestARefusedDeleteFailsAndSaysWhatWasDone(t *testing.T) {
	srv := server(t)
	leak(srv, 3, longAgo)
	srv.Do("ACL", "SETUSER", "reader", "on", ">secret", "~*", "+@read", "+time")
	cli(t, "redis://reader:secret@"+srv.Addr, "reap", "--apply", "--backup", newBackup(t), "--json", "lock:*").
		expect(t, exitFailure, "NOPERM").fields(t, "deleted", 0, "complete", false)
}

func TestReapAllListsEachChosenKeyOnceWithItsOutcome(t *testing.T) {
	srv := server(t)
	const n = 2500
	cli(t, srv.URL(), "reap", "--all", "--json", "lock:*").expect(t, 0).fields(t, "keys", []any{}, "complete", true)
	leak(srv, n, longAgo)
	srv.Do("SET", "lock:no-time", "1")
	want := map[string]string{"lock:no-time": "expire"}
	for i := range n {
		want[fmt.Sprint("lock:", i+1)] = "delete"
	}
	srv.Do("HSET", "lock:spared", "f", "v")
	reap := func(flags ...string) outcome {
		return cli(t, srv.URL(), append([]string{"reap", "lock:*", "--all", "--expire", "1h"}, flags...)...).expect(t, 0)
	}

	list, summary, _ := strings.Cut(reap().stdout, "\n\n")
	lines, got := strings.Split(list, "\n"), map[string]string{}
	for _, line := range lines {
		got[strings.Fields(line)[1]] = strings.Fields(line)[0]
	}
	wantSame(t, "the text", []any{got, len(lines), strings.Contains(summary, "To delete: 2500")}, []any{want, n + 1, true})

	for _, flags := range [][]string{{"--json"}, {"--json", "--apply", "--backup", newBackup(t)}} {
		keys, got := reap(flags...).fields(t, "to_delete.count", n).field(t, "keys").([]any), map[string]string{}
		for _, item := range keys {
			key := item.(map[string]any)
			got[key["key"].(string)] = key["action"].(string)
			if len(flags) > 1 {
				wantSame(t, "the outcome", key["outcome"], map[any]any{"delete": "deleted", "expire": "given_ttl"}[key["action"]])
			}
		}
		wantSame(t, "the JSON", []any{got, len(keys)}, []any{want, n + 1})
	}
}

func TestReapTakesATimeInSecondsOnlyWithAFlag(t *testing.T) {
	srv := server(t)
	srv.Do("MSET", "lock:passed", 1500000000, "lock:to-come", time.Now().Add(time.Hour).Unix(), "lock:phone", 9876543210)
	before := dump(srv)
	cli(t, srv.URL(), "audit", "--json", "lock:*").expect(t, 1, "lualock reap --seconds 'lock:*'").
		fields(t, "findings.seconds.count", 2, "findings.no_time.count", 1, "findings.overdue.count", 0, "max_overdue_ms", 0)
	cli(t, srv.URL(), "reap", "--apply", "--backup", newBackup(t), "--json", "lock:*").expect(t, 0).fields(t, "skipped", 3, "in_seconds", 1)
	wantSame(t, "keys after a plain reap", dump(srv), before)
	cli(t, srv.URL(), "reap", "--expire", "1h", "--json", "lock:*").expect(t, 0).fields(t, "to_expire.count", 3, "to_delete.count", 0)
	cli(t, srv.URL(), "reap", "--seconds", "lock:*").expect(t, 0, "lualock reap --seconds --apply")

	file := newBackup(t)
	cli(t, srv.URL(), "reap", "--seconds", "--apply", "--backup", file, "lock:*").expect(t, 0)
	wantSame(t, "keys", srv.Keys(), []string{"lock:phone", "lock:to-come"})
	cli(t, srv.URL(), "restore", file).expect(t, 0)
	wantSame(t, "keys after restore", dump(srv), before)
}

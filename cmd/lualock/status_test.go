package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestStatusShowsHoldersAndExitsZero(t *testing.T) {
	s := server(t)
	cli(t, s.URL(), "status", "job").expect(t, 0, "free")
	l := hold(t, s.URL(), "job\xff", lualock.WithLabel("web1:42"), lualock.WithTTL(time.Hour))
	cli(t, s.URL(), "status", "job\xff").expect(t, 0, `"job\xff"`, "held", "web1:42")

	var report lockReport
	ok(t, json.Unmarshal([]byte(cli(t, s.URL(), "status", "--json", "job\xff").expect(t, 0, "base64").stdout), &report))
	since, _ := l.Token().Time()
	if h := report.Holders[0]; report.Name != "job\xff" || !report.Held || h.Label != "web1:42" || !h.Since.Equal(since) || *h.RemainingMS < 3_500_000 {
		t.Fatalf("the report is %+v", report)
	}

	s.Do("SET", "leaked", "\x1b[2J")
	if out := cli(t, s.URL(), "status", "leaked").expect(t, 0, "never").stdout; strings.Contains(out, "\x1b") {
		t.Fatalf("an escape reached the terminal: %q", out)
	}
}

func TestRevokeNeedsTheWholeToken(t *testing.T) {
	s := server(t)
	token := string(hold(t, s.URL(), "job", lualock.WithLabel("web1")).Token())
	cli(t, s.URL(), "revoke", "job", "--token", token[:36]).expect(t, exitFailure, "label included")
	cli(t, s.URL(), "revoke", "job", "--token", token).expect(t, 0, "revoked job")
	cli(t, s.URL(), "status", "job").expect(t, 0, "free")
}

func TestTheFlagOutranksLualockURLWhichOutranksRedisURL(t *testing.T) {
	s := server(t)
	hold(t, s.URL()+"/1", "job")
	for want, env := range map[string]string{"free": s.URL(), "held": ""} {
		cmd := command(t, env, "status", "job")
		cmd.Env = append(cmd.Env, "REDIS_URL="+s.URL()+"/1")
		finish(t, cmd).expect(t, 0, want)
	}
	cli(t, s.URL(), "status", "job", "--url", s.URL()+"/1").expect(t, 0, "held")
}

func TestEachFailureHasItsCodeAndOneLine(t *testing.T) {
	s := server(t)
	for _, args := range [][]string{{"statsu"}, {"status"}, {"status", ""}, {"status", "--nope", "job"}, {"revoke", "job"}, {"status", "job", "--url", "nope"}} {
		cli(t, s.URL(), args...).expect(t, exitUsage)
	}
	down := redistest.NewProxy(t, s.Addr)
	down.Refuse()
	cli(t, down.URL(), "status", "job").expect(t, exitUnavailable)
	cli(t, down.URL(), "status", "").expect(t, exitUsage)
	cli(t, down.URL(), "revoke", "job", "--token", "").expect(t, exitUsage)

	s.Do("ACL", "SETUSER", "app", "on", ">hunter2", "~app:*", "+@all", "-ping")
	if out := cli(t, "redis://app:hunter3@"+s.Addr, "status", "job").expect(t, exitUnavailable, "WRONGPASS"); strings.Contains(out.stderr, "hunter") {
		t.Fatal(out.stderr)
	}
	cli(t, "redis://app:hunter2@"+s.Addr, "status", "app:job").expect(t, 0)
	cli(t, "redis://app:hunter2@"+s.Addr, "status", "job").expect(t, exitFailure, "NOPERM")
}

func TestHelpVersionAndCompletionNeedNoServer(t *testing.T) {
	t.Parallel()
	const nowhere = "unix:///nonexistent"
	for _, sub := range newRoot().Commands() {
		cli(t, nowhere, sub.Name(), "--help").expect(t, 0, "Examples:")
	}
	cli(t, nowhere, "--version").expect(t, 0, "lualock version")
	cli(t, nowhere, "completion", "bash").expect(t, 0, "complete ")
}

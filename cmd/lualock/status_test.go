package main

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/harness"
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

func TestAShellOffersFilesOnlyWhereAFileIsWanted(t *testing.T) {
	t.Parallel()
	for line, files := range map[string]bool{
		"status": false, "list": false, "revoke": false, "audit": false, "reap": false, "run": false,
		"revoke job --token": false, "run --label": false, "status --url": false,
		"restore": true, "reap --backup": true, "status --cacert": true, "run job --": true,
	} {
		o := cli(t, "unix:///nonexistent", append(strings.Fields("__complete "+line), "")...).expect(t, 0)
		wantSame(t, "files after "+line, strings.HasSuffix(o.stdout, ":0\n"), files)
	}
}

func TestStatusShowsALockThatIsReleasedAndStillReserved(t *testing.T) {
	s := server(t)
	l := hold(t, s.URL(), "job", lualock.WithLabel("web1"), lualock.WithMinHold(time.Hour))
	cli(t, s.URL(), "status", "--json", "job").fields(t, "held", true, "released", false)
	ok(t, l.Release())
	value := "lualock:released " + string(l.Token())
	cli(t, s.URL(), "status", "job").matches(t, `job +released +0 +20\d\d-`).says(t, "web1 has released the lock", "stays reserved")
	cli(t, s.URL(), "status", "--json", "job").fields(t, "held", true, "released", true, "holders.0.token", value, "holders.0.label", "web1",
		"next_commands.0", "lualock revoke --token '"+value+"' job")
	cli(t, s.URL(), "revoke", "--token", value, "job").expect(t, 0)
	cli(t, s.URL(), "status", "job").expect(t, 0, "free")

	ok(t, hold(t, s.URL(), "no label", lualock.WithMinHold(time.Hour)).Release())
	cli(t, s.URL(), "status", "no label").says(t, "The holder has released the lock")
}

func TestStatusSaysWhenItsListsAreCut(t *testing.T) {
	s := server(t)
	share := func(from, to int) {
		s.Do("EVAL", "for i = ARGV[1], ARGV[2] do redis.call('ZADD', 'job', '9999999999999', 'reader' .. i) end", 0, from, to)
	}
	hold(t, s.URL(), "job", lualock.WithShared(), lualock.WithTTL(time.Hour))
	share(2, 1000)
	cli(t, s.URL(), "status", "--json", "job").fields(t, "holders_cut", false)
	share(1001, 10_000)
	o := cli(t, s.URL(), "status", "--json", "job").fields(t, "holders_cut", true)
	wantSame(t, "holders", len(o.field(t, "holders").([]any)), 1000)

	client := harness.Open(t, s.URL())
	for range 103 {
		harness.AcquireLater(context.Background(), client, "job")
	}
	harness.AwaitWaiters(t, client, "job", 103)
	cli(t, s.URL(), "status", "job").expect(t, 0, "the list is cut: there are more than 1000 holders", "\n100 ", "\nand 3 more\n")
}

// Package acltest holds the manual's table of ACL rules to its word.
package acltest

import (
	"os"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// User makes a user who has only the rules that page gives for the features,
// and returns its URL. The test fails if the server denies anything.
func User(t testing.TB, s *redistest.Server, page string, features ...string) string {
	t.Helper()
	Allow(t, s, page, features...)
	s.Do("SCRIPT", "FLUSH") // so that EVAL is needed as well as EVALSHA
	t.Cleanup(func() {
		if denials := s.Do("ACL", "LOG").([]any); len(denials) > 0 {
			t.Errorf("the rules for %q are not enough: %v", features, denials)
		}
	})
	return "redis://least:secret@" + s.Addr
}

// SentinelLogin is the parameters with which a URL logs in to Sentinels as the user that Allow makes.
const SentinelLogin = "sentinel_username=least&sentinel_password=secret"

// Allow makes the same user as User does, and leaves its denials to the test. s may be a Sentinel.
func Allow(t testing.TB, s *redistest.Server, page string, features ...string) {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(text), "## ACL rules")
	args := []any{"SETUSER", "least", "reset", "on", ">secret"}
	hasChannelRules := !strings.HasPrefix(s.Version(), "6.0.")
	if hasChannelRules {
		args = append(args, "resetchannels") // 6.2 allows them all by default
	}
	for _, feature := range features {
		for _, rule := range rules(t, table, feature) {
			if hasChannelRules || rule[0] != '&' {
				args = append(args, rule)
			}
		}
	}
	s.Do("ACL", args...)
}

func rules(t testing.TB, table, feature string) []string {
	t.Helper()
	for _, row := range strings.Split(strings.ReplaceAll(table, "`", ""), "\n") {
		if rest, found := strings.CutPrefix(row, "| "+feature+" |"); found {
			with, own, _ := strings.Cut(strings.TrimSuffix(rest, "|"), "|")
			all := strings.Fields(strings.ReplaceAll(own, `\|`, "|"))
			if with = strings.TrimSpace(with); with != "" {
				all = append(all, rules(t, table, with)...)
			}
			return all
		}
	}
	t.Fatalf("the table has no row for %q", feature)
	return nil
}

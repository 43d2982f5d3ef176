// Package acltest holds the manual's table of ACL rules to its word.
package acltest

import (
	"os"
	"regexp"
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
	table := Table(string(text))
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

// A Row has the rules of one feature, and names the feature whose rules it needs as well, if any.
type Row struct{ With, Rules string }

var tableRow = regexp.MustCompile("(?m)^\\| (.+?) \\|(.*?)\\| `(.+)` \\|\r?$")

// Table returns the page's rows by feature.
func Table(page string) map[string]Row {
	_, section, _ := strings.Cut(page, "# ACL rules")
	table := map[string]Row{}
	plain := strings.NewReplacer("`", "", `\|`, "|")
	for _, cells := range tableRow.FindAllStringSubmatch(section, -1) {
		table[plain.Replace(cells[1])] = Row{With: strings.TrimSpace(cells[2]), Rules: plain.Replace(cells[3])}
	}
	return table
}

func rules(t testing.TB, table map[string]Row, feature string) []string {
	t.Helper()
	row, found := table[feature]
	if !found {
		t.Fatalf("the table has no row for %q", feature)
	}
	if row.With == "" {
		return strings.Fields(row.Rules)
	}
	return append(strings.Fields(row.Rules), rules(t, table, row.With)...)
}

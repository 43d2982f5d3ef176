// Package release holds the tests that keep a release's promises: its exported API, its ACL rules, its
// version number, and a manual whose code works and whose links lead somewhere. It also gives other
// tests the source of the released commit.
package release

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// CheckListing fails unless the file has exactly the given lines, in any order.
// Nothing rewrites a listing, so that a removal always takes a deliberate edit.
func CheckListing(t testing.TB, path string, present []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range listed {
		if !slices.Contains(present, line) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
	for _, line := range present {
		if !slices.Contains(listed, line) {
			t.Errorf("to release this for good, add it to %s: %s", path, line)
		}
	}
}

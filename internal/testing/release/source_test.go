package release

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/lualock/lualock/internal/testing/acltest"
	. "github.com/lualock/lualock/internal/testing/harness"
)

func contents(t *testing.T, files fs.FS) map[string]string {
	all := map[string]string{}
	OK(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(files, path)
		all[path] = string(text)
		return err
	}))
	return all
}

func TestTheFrozenSourceIsTheReleasedCommit(t *testing.T) {
	archive, err := fromHistory()
	if err != nil {
		t.Skipf("git does not have %s: %v", commit, err)
	}
	if !maps.Equal(contents(t, unzip(t, frozen)), contents(t, unzip(t, archive))) {
		t.Errorf("testdata/%s.zip differs from git archive of sourceFiles", commit)
	}
}

// The tests in scripts/ run these files beside today's, so an edit to one could hide a break.
func TestTheFrozenScriptsAreTheReleasedOnes(t *testing.T) {
	released := contents(t, Source(t))
	for _, name := range []string{"acquire.lua", "extend.lua", "inspect.lua", "release.lua", "resume.lua", "conformance.json"} {
		if readPage(t, filepath.Join(root, "scripts/testdata/protocol1", name)) != released["scripts/"+name] {
			t.Errorf("scripts/testdata/protocol1/%s differs from the released file", name)
		}
	}
}

// Other tests show that each row of the manual is enough for its feature. Operators have copied
// those rows into their servers, so a row may never change. A feature that needs more gets a new row.
func TestTheACLRulesAreTheListedOnes(t *testing.T) {
	present := aclRows(readPage(t, filepath.Join(root, "docs/acl.md")))
	CheckListing(t, "testdata/acl.txt", present)

	released := aclRows(contents(t, Source(t))["docs/operations.md"])
	Equal(t, "the number of released rows", len(released), 14)
	for _, row := range released {
		if !slices.Contains(present, row) {
			t.Errorf("released, and now gone or changed: %s", row)
		}
	}
}

func aclRows(page string) (rows []string) {
	for feature, row := range acltest.Table(page) {
		if row.With != "" {
			feature += ", with " + row.With
		}
		rows = append(rows, feature+": "+row.Rules)
	}
	return rows
}

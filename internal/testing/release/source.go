package release

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"io/fs"
	"os/exec"
	"testing"

	"github.com/lualock/lualock/internal/testing/harness"
)

// commit is the release that fixed protocol 1 and backup format 1.
const commit = "e146804"

// sourceFiles are the parts of that commit that the tests build or read, as git pathspecs.
var sourceFiles = []string{
	"go.mod", "go.sum", ":(glob)*.go", "docs/operations.md", "scripts",
	"internal/endpoint", "internal/fifo", "internal/inbox", "internal/keys", "internal/legacy", "internal/pipe", "internal/route",
	"internal/schedule", "clients/python/src", "clients/python/tests/worker.py",
	"clients/node/package.json", "clients/node/src", "clients/node/scripts", "clients/node/test/worker.js",
	":(exclude)*_test.go", ":(exclude)*/testdata/*", ":(exclude)scripts/parts",
}

// frozen is what fromHistory returns. It serves a tree without history, such as a shallow clone or a source archive.
//
//go:embed testdata/e146804.zip
var frozen []byte

// Source returns the released commit's files: from git's history, or else from the frozen copy.
func Source(t testing.TB) fs.FS {
	t.Helper()
	archive, err := fromHistory()
	if err != nil {
		t.Logf("using the frozen copy, since git does not have %s: %v", commit, err)
		archive = frozen
	}
	return unzip(t, archive)
}

func fromHistory() ([]byte, error) {
	// Without the setting, a user's own core.autocrlf would change the line ends.
	git := exec.Command("git", append([]string{"-c", "core.autocrlf=false", "archive", "--format=zip", commit, "--"}, sourceFiles...)...)
	git.Dir = harness.ModuleRoot()
	return git.Output()
}

func unzip(t testing.TB, archive []byte) fs.FS {
	t.Helper()
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	harness.OK(t, err)
	return files
}

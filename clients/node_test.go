//go:build unix

package clients_test

import (
	"bytes"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// node returns a command that finds Debian's node-redis, as only Debian's own Node does unaided.
func node(args ...string) *exec.Cmd {
	cmd := exec.Command("node", args...)
	paths := append(filepath.SplitList(os.Getenv("NODE_PATH")), "/usr/share/nodejs")
	cmd.Env = append(os.Environ(), "NODE_PATH="+strings.Join(paths, ":"))
	return cmd
}

func needNode(t *testing.T) {
	t.Helper()
	need(t, "Node with node-redis", node("-e", "require('redis')"))
}

// nodeWorker returns the command for node/test/worker.js, not yet started.
func nodeWorker(t *testing.T, url string, args ...string) *exec.Cmd {
	t.Helper()
	needNode(t)
	return node(append([]string{"node/test/worker.js", url}, args...)...)
}

func TestNodeClientPassesItsOwnTests(t *testing.T) {
	t.Parallel()
	needNode(t)
	files, err := filepath.Glob("node/test/*.test.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no test files: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			cmd := node("--test", file)
			cmd.Env = append(cmd.Env, "LUALOCK_TEST_URL="+redistest.Get(t).URL())
			run(t, cmd)
		})
	}
}

func TestNodeWorkerCountsAndTakesItsTurn(t *testing.T) {
	t.Parallel()
	server := redistest.Get(t)
	name := hex.EncodeToString([]byte("job\xff"))
	run(t, nodeWorker(t, server.URL(), "count", name, "3"))
	run(t, nodeWorker(t, server.URL(), "turn", name, "first"))
	counter, fences, order := server.Do("GET", "counter"), server.Do("LLEN", "fences"), server.Do("LPOP", "order")
	if counter != "3" || fences != int64(3) || order != "first" {
		t.Errorf("counter %v, %v fences and turn %v: want 3, 3 and first", counter, fences, order)
	}
}

func TestNodePackageWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	needNode(t)
	need(t, "npm", exec.Command("npm", "--version"))
	source, err := filepath.Abs("node")
	if err != nil {
		t.Fatal(err)
	}
	read := func(path ...string) []byte {
		content, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	app, cache := t.TempDir(), t.TempDir()
	npm := func(args ...string) {
		cmd := exec.Command("npm", append(args, "--offline", "--no-update-notifier", "--cache", cache)...)
		cmd.Dir = app
		run(t, cmd)
	}
	npm("pack", source)
	tarballs, err := filepath.Glob(filepath.Join(app, "*.tgz"))
	if err != nil || len(tarballs) != 1 {
		t.Fatalf("npm pack made %v: %v", tarballs, err)
	}
	// Without --legacy-peer-deps, npm would want node-redis from a registry.
	npm("install", "--prefix", app, "--legacy-peer-deps", "--no-audit", tarballs[0])

	installed := filepath.Join(app, "node_modules", "lualock")
	for _, file := range []string{"scripts/acquire.lua", "scripts/extend.lua", "scripts/release.lua", "LICENSE"} {
		if !bytes.Equal(read(installed, file), read("..", file)) {
			t.Errorf("the installed %s differs from the project's", file)
		}
	}
	if !bytes.Equal(read(installed, "lualock.d.ts"), read(source, "lualock.d.ts")) {
		t.Error("the installed types differ from the source's")
	}

	// Out here, the worker's require('lualock') can only find the installed copy.
	worker := filepath.Join(app, "worker.js")
	if err := os.WriteFile(worker, read(source, "test", "worker.js"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := redistest.Get(t)
	token := strings.TrimSpace(run(t, node(worker, server.URL(), "take", hex.EncodeToString([]byte("job")))))
	if got := server.Do("GET", "job"); got != token {
		t.Errorf("the key holds %v, want the printed token %q", got, token)
	}
}

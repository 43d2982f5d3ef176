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

// node returns a command for which node/test/node-redis.js loads that version of node-redis.
func node(t *testing.T, v version, args ...string) *exec.Cmd {
	t.Helper()
	// With NODE_PATH, a program outside the checkout finds node-redis too.
	modules, err := filepath.Abs("node/node_modules")
	must(t, err)
	name := map[version]string{oldest: "redis-oldest", newest: "redis"}[v]
	need(t, "Node with the "+string(v)+" node-redis", exec.Command("node", "-e", "require.resolve(process.argv[1])", filepath.Join(modules, name)))
	cmd := exec.Command("node", args...)
	cmd.Env = append(os.Environ(), "NODE_PATH="+modules, "LUALOCK_TEST_NODE_REDIS="+name)
	return cmd
}

// nodeWorker returns the command for node/test/worker.js, not yet started.
func nodeWorker(t *testing.T, v version, url string, args ...string) *exec.Cmd {
	t.Helper()
	return node(t, v, append([]string{"node/test/worker.js", url}, args...)...)
}

func TestNodeIsTestedOnTheOldestNodeRedisThatItAllows(t *testing.T) {
	t.Parallel()
	tested := strings.TrimSpace(run(t, node(t, oldest, "-p", "require('./node/test/node-redis').version")))
	if want := `"redis": ">=` + tested + `"`; !bytes.Contains(read(t, "node/package.json"), []byte(want)) {
		t.Errorf("package.json does not ask for %s", want)
	}
}

func TestNodeClientPassesItsOwnTests(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		files, err := filepath.Glob("node/test/*.test.js")
		if err != nil || len(files) == 0 {
			t.Fatalf("found no test files: %v", err)
		}
		for _, file := range files {
			t.Run(filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				cmd := node(t, v, "--test", "--test-reporter=tap", file)
				cmd.Env = append(cmd.Env, "LUALOCK_TEST_URL="+redistest.Get(t).URL())
				if out := run(t, cmd); !strings.Contains(out, "\n# skipped 0\n") {
					t.Errorf("some tests were skipped:\n%s", out)
				}
			})
		}
	})
}

func TestNodeWorkerCountsAndTakesItsTurn(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		server := redistest.Get(t)
		name := hex.EncodeToString([]byte("job\xff"))
		run(t, nodeWorker(t, v, server.URL(), "count", name, "3"))
		run(t, nodeWorker(t, v, server.URL(), "turn", name, "first"))
		counter, fences, order := server.Do("GET", "counter"), server.Do("LLEN", "fences"), server.Do("LPOP", "order")
		if counter != "3" || fences != int64(3) || order != "first" {
			t.Errorf("counter %v, %v fences and turn %v: want 3, 3 and first", counter, fences, order)
		}
	})
}

func TestNodePackageWorksOutsideTheCheckout(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		app, cache := t.TempDir(), t.TempDir()
		// Out here, the worker's require('lualock') can only find the installed copy.
		worker := node(t, v, filepath.Join(app, "worker.js"))
		need(t, "npm", exec.Command("npm", "--version"))
		source, err := filepath.Abs("node")
		must(t, err)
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
		for _, file := range []string{"scripts/acquire.lua", "scripts/extend.lua", "scripts/release.lua", "scripts/resume.lua", "LICENSE"} {
			if !bytes.Equal(read(t, installed, file), read(t, "..", file)) {
				t.Errorf("the installed %s differs from the project's", file)
			}
		}
		if !bytes.Equal(read(t, installed, "lualock.d.ts"), read(t, source, "lualock.d.ts")) {
			t.Error("the installed types differ from the source's")
		}

		for _, file := range []string{"worker.js", "node-redis.js"} {
			must(t, os.WriteFile(filepath.Join(app, file), read(t, source, "test", file), 0o600))
		}
		server := redistest.Get(t)
		worker.Args = append(worker.Args, server.URL(), "take", hex.EncodeToString([]byte("job")))
		token := strings.TrimSpace(run(t, worker))
		if got := server.Do("GET", "job"); got != token {
			t.Errorf("the key holds %v, want the printed token %q", got, token)
		}
	})
}

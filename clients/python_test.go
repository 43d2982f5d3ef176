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

// Debian's modules are for Debian's interpreter, which need not be first on PATH.
const debianPython = "/usr/bin/python3"

// python returns a command that imports lualock from the directory path.
func python(t *testing.T, path string, args ...string) *exec.Cmd {
	t.Helper()
	need(t, "redis-py", exec.Command(debianPython, "-c", "import redis"))
	cmd := exec.Command(debianPython, args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+path, "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1")
	return cmd
}

// pythonWorker returns the command for python/tests/worker.py, which lists its arguments.
func pythonWorker(t *testing.T, url string, args ...string) *exec.Cmd {
	t.Helper()
	return python(t, "python/src", append([]string{"python/tests/worker.py", url}, args...)...)
}

func TestPythonSuitePasses(t *testing.T) {
	t.Parallel()
	cmd := python(t, "python/src", "-m", "unittest", "discover", "-s", "python/tests")
	cmd.Env = append(cmd.Env, "LUALOCK_TEST_URL="+redistest.Get(t).URL())
	out := run(t, cmd)
	if strings.Contains(out, "Ran 0 tests") {
		t.Fatal("no tests were found")
	}
	t.Log(out)
}

func TestPythonWorkerDoesEachJob(t *testing.T) {
	t.Parallel()
	server, name := redistest.Get(t), "\x00\xff job"
	hexName := hex.EncodeToString([]byte(name))
	run(t, pythonWorker(t, server.URL(), "count", hexName, "3"))
	run(t, pythonWorker(t, server.URL(), "turn", hexName, "café"))
	token := strings.TrimSpace(run(t, pythonWorker(t, server.URL(), "take", hexName)))
	got := [...]any{server.Do("GET", "counter"), server.Do("LLEN", "fences"), server.Do("LPOP", "order"), server.Do("GET", name)}
	if want := [...]any{"3", int64(3), "café", token}; got != want {
		t.Errorf("counter, fences, order and token are %v, want %v", got, want)
	}
}

func TestPythonLocksOverAUnixSocket(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Unix: true})
	token := strings.TrimSpace(run(t, pythonWorker(t, "unix://"+server.Socket, "take", hex.EncodeToString([]byte("job")))))
	if got := server.Do("GET", "job"); got != token {
		t.Errorf("the key holds %v, want %q", got, token)
	}
}

func TestPythonLocksThroughSentinel(t *testing.T) {
	t.Parallel()
	cmd := python(t, "python/src", "-c", `
import gc, sys, lualock, redis.sentinel
host, port = sys.argv[1].split(":")
locks = lualock.Client(redis.sentinel.Sentinel([(host, int(port))]).master_for(sys.argv[2]))
gc.collect()
print(locks.try_acquire("job").token.decode())`)
	deployment := redistest.StartSentinel(t, redistest.TopologyOptions{})
	cmd.Args = append(cmd.Args, deployment.Sentinels[0].Addr, redistest.Service)
	token := strings.TrimSpace(run(t, cmd))
	if got := deployment.Master().Do("GET", "job"); got != token {
		t.Errorf("the master has %v, want %q", got, token)
	}
}

func TestPythonPackageWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	need(t, "pip, setuptools or wheel", exec.Command(debianPython, "-c", "import setuptools, wheel, pip"))
	// A build writes beside its sources, so it gets a copy.
	source, site := t.TempDir(), t.TempDir()
	if err := os.CopyFS(source, os.DirFS("python")); err != nil {
		t.Fatal(err)
	}
	run(t, python(t, "", "-m", "pip", "--isolated", "install", "--no-index", "--no-deps", "--no-build-isolation",
		"--no-cache-dir", "--disable-pip-version-check", "--target", site, source))

	server := redistest.Get(t)
	take := python(t, site, "-c", `
import sys, lualock, redis
assert lualock.__file__.startswith(sys.argv[2]), lualock.__file__
print(lualock.Client(redis.Redis.from_url(sys.argv[1])).try_acquire("job").token.decode())`, server.URL(), site)
	take.Dir = t.TempDir()
	token := strings.TrimSpace(run(t, take))
	if got := server.Do("GET", "job"); got != token {
		t.Errorf("the key holds %v, want %q", got, token)
	}

	for installed, original := range map[string]string{
		"lualock/scripts/acquire.lua": "../scripts/acquire.lua",
		"lualock/scripts/extend.lua":  "../scripts/extend.lua",
		"lualock/scripts/release.lua": "../scripts/release.lua",
		"lualock/py.typed":            "python/src/lualock/py.typed",
	} {
		got, err := os.ReadFile(filepath.Join(site, installed))
		if err != nil {
			t.Fatal(err)
		}
		if want, err := os.ReadFile(original); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the installed %s differs from %s (read error: %v)", installed, original, err)
		}
	}
}

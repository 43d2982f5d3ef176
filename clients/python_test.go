//go:build unix

package clients_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// python returns a command that has that version of redis-py, and imports lualock from the directory path.
func python(t *testing.T, v version, path string, args ...string) *exec.Cmd {
	t.Helper()
	// tools/python.sh makes a virtual environment for each version.
	interpreter, err := filepath.Abs(filepath.Join("..", ".cache", "python", string(v), "bin", "python"))
	must(t, err)
	need(t, "Python with the "+string(v)+" redis-py", exec.Command(interpreter, "-c", "import redis"))
	cmd := exec.Command(interpreter, args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+path, "PYTHONDONTWRITEBYTECODE=1", "PYTHONUTF8=1")
	return cmd
}

func TestPythonIsTestedOnTheOldestRedisPyThatItAllows(t *testing.T) {
	t.Parallel()
	tested := strings.TrimSpace(run(t, python(t, oldest, "", "-c", "import redis; print(redis.__version__)")))
	if want := `"redis>=` + tested + `"`; !bytes.Contains(read(t, "python/pyproject.toml"), []byte(want)) {
		t.Errorf("pyproject.toml does not ask for %s", want)
	}
}

func TestPythonSuitePasses(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		cmd := python(t, v, "python/src", "-m", "unittest", "discover", "-s", "python/tests")
		cmd.Env = append(cmd.Env, "LUALOCK_TEST_URL="+redistest.Get(t).URL())
		out := run(t, cmd)
		if strings.Contains(out, "Ran 0 tests") || strings.Contains(out, "skipped=") {
			t.Fatalf("no tests were found, or some were skipped:\n%s", out)
		}
		t.Log(out)
	})
}

func TestPythonLocksThroughSentinel(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		cmd := python(t, v, "python/src", "-c", `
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
	})
}

func TestPythonPackageWorksOutsideTheCheckout(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		// A build writes beside its sources, so it gets a copy.
		source, site := t.TempDir(), t.TempDir()
		must(t, os.CopyFS(filepath.Join(source, "src"), os.DirFS("python/src")))
		for _, file := range []string{"pyproject.toml", "README.md", "LICENSE"} {
			must(t, os.WriteFile(filepath.Join(source, file), read(t, "python", file), 0o600))
		}
		run(t, python(t, v, "", "-m", "pip", "--isolated", "install", "--no-index", "--no-deps", "--no-build-isolation",
			"--no-cache-dir", "--disable-pip-version-check", "--target", site, source))

		server := redistest.Get(t)
		take := python(t, v, site, "-c", `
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
			"lualock/scripts/resume.lua":  "../scripts/resume.lua",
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
	})
}

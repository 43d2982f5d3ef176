//go:build unix

package clients_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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

// Each file of the suite gets a server of its own, so that they can run side by side.
func TestPythonSuitePasses(t *testing.T) {
	files, err := filepath.Glob("python/tests/test_*.py")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no tests: %v", err)
	}
	onEachVersion(t, func(t *testing.T, v version) {
		for _, file := range files {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".py"), func(t *testing.T) {
				t.Parallel()
				cmd := python(t, v, "python/src", "-m", "unittest", "discover", "-s", "python/tests", "-p", filepath.Base(file))
				cmd.Env = append(cmd.Env, "LUALOCK_TEST_URL="+redistest.Get(t).URL())
				if out := run(t, cmd); strings.Contains(out, "Ran 0 tests") || strings.Contains(out, "skipped=") {
					t.Fatalf("no tests were found, or some were skipped:\n%s", out)
				}
			})
		}
	})
}

func TestPythonRunsAProgramWrittenForTheFirstRelease(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		if out := run(t, python(t, v, "python/src", "python/tests/released_program.py", redistest.Get(t).URL())); out != "ok\n" {
			t.Errorf("it printed %q", out)
		}
	})
}

func TestPythonReadmeProgramsRunAsPrinted(t *testing.T) {
	programs := regexp.MustCompile("(?s)```python\n(import .*?)```").FindAllSubmatch(read(t, "python/README.md"), -1)
	if len(programs) != 2 {
		t.Fatalf("found %d programs, want one for threads and one for asyncio", len(programs))
	}
	onEachVersion(t, func(t *testing.T, v version) {
		server := redistest.Get(t)
		for _, program := range programs {
			cmd := python(t, v, "python/src", "-c", string(program[1]))
			cmd.Env = append(cmd.Env, "REDIS_URL="+server.URL())
			if out := run(t, cmd); !strings.HasPrefix(out, "holding b'invoice:42'") || len(server.Keys()) != 0 {
				t.Errorf("it printed %q, and left the keys %q", out, server.Keys())
			}
		}
	})
}

// pythonLocksThrough evaluates connection, in which lib is redis and then redis.asyncio. With each client it waits
// for "job", which needs a subscription, and it fails if anything is logged.
func pythonLocksThrough(t *testing.T, v version, connection string, master *redistest.Server) {
	t.Helper()
	for form, client := range map[string]string{"redis": "lualock.Client", "redis.asyncio": "lualock.asyncio.Client"} {
		master.Do("SET", "job", "someone", "PX", 1000)
		out := run(t, python(t, v, "python/src", "-c", `
import asyncio, gc, inspect, lualock, `+form+` as lib
async def main():
    locks = `+client+`(`+connection+`)
    gc.collect()
    lock = locks.acquire("job", timeout=30)
    print((await lock if inspect.isawaitable(lock) else lock).token.decode(), end="")
asyncio.run(main())`))
		if got := master.Do("GET", "job"); got != out {
			t.Errorf("%s: the key holds %v, and the program printed %q", form, got, out)
		}
	}
}

func pythonTLS(server *redistest.Server) string {
	ca, cert, key := server.TLSFiles()
	return fmt.Sprintf("ssl_ca_certs=%q, ssl_certfile=%q, ssl_keyfile=%q", ca, cert, key)
}

func pythonAddress(addr string) string {
	host, port, _ := strings.Cut(addr, ":")
	return fmt.Sprintf("%q, %s", host, port)
}

func TestPythonLocksOverAUnixSocket(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		server := redistest.Start(t, redistest.Options{Unix: true})
		pythonLocksThrough(t, v, fmt.Sprintf("lib.Redis(unix_socket_path=%q)", server.Socket), server)
	})
}

func TestPythonNamesTheWayOutWhenItsServerIsASentinel(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		sentinel := redistest.StartSentinel(t, redistest.TopologyOptions{}).Sentinels[0]
		out, err := python(t, v, "python/src", "-c", fmt.Sprintf(
			"import lualock, redis; lualock.Client(redis.Redis(%s)).acquire('job')", pythonAddress(sentinel.Addr))).CombinedOutput()
		if err == nil || !bytes.Contains(out, []byte("Sentinel.master_for")) {
			t.Errorf("it ended in %v:\n%s", err, out)
		}
	})
}

func TestPythonLocksOverTLS(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		server := redistest.Start(t, redistest.Options{TLS: true})
		pythonLocksThrough(t, v, fmt.Sprintf("lib.Redis.from_url(%q, %s)", "rediss://"+server.TLSAddr, pythonTLS(server)), server)
	})
}

func TestPythonLocksThroughSentinelWithTLSAndAPassword(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		deployment := redistest.StartSentinel(t, redistest.TopologyOptions{TLS: true, SentinelPassword: "secret"})
		tls := "ssl=True, " + pythonTLS(deployment.Master())
		pythonLocksThrough(t, v, fmt.Sprintf("lib.sentinel.Sentinel([(%s)], sentinel_kwargs=dict(password='secret', %s), %s).master_for(%q)",
			pythonAddress(deployment.Sentinels[0].TLSAddr), tls, tls, redistest.Service), deployment.Master())
	})
}

// The oldest redis-py has no address_remap, and no TLS for an asyncio Cluster.
func TestPythonReachesATLSClusterByItsAddressRemap(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{TLS: true})
	master := cluster.MasterOf("job")
	proxy := redistest.NewProxy(t, master.Addr)
	pythonLocksThrough(t, newest, fmt.Sprintf("lib.RedisCluster.from_url(%q, %s)", "rediss://"+master.TLSAddr, pythonTLS(master)), master)

	// The nodes name their TLS ports or their plain ones. Either way, this leads to the proxy.
	pythonLocksThrough(t, newest, fmt.Sprintf("lib.RedisCluster(%s, address_remap=lambda a: (%s) if a in [(%s), (%s)] else a)",
		pythonAddress(master.Addr), pythonAddress(proxy.Addr), pythonAddress(master.Addr), pythonAddress(master.TLSAddr)), master)
	if !slices.ContainsFunc(proxy.Commands(), func(cmd []string) bool { return cmd[0] == "EVALSHA" }) {
		t.Error("no script went to the address that address_remap gave")
	}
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
			"lualock/scripts/inspect.lua": "../scripts/inspect.lua",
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

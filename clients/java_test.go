//go:build unix

package clients_test

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

const (
	javaClient  = "lualock"
	javaStarter = "lualock-spring-boot-starter"
)

// A junit is one run of a module's tests, in a process of its own.
type junit struct {
	module  string
	version version
	library string   // "lettuce", "jedis" or "redisson"
	without []string // what the class path lacks
	tags    string   // which tests to run
	flags   []string // for java
	env     []string
}

// untagged chooses the tests that need only one plain server.
const untagged = "none()"

// jvms limits the test processes. Each takes a core while Spring starts, and more of them would starve each other's leases.
var jvms = make(chan struct{}, 2)

func needJava(t *testing.T) {
	t.Helper()
	need(t, "the Java client's build", exec.Command("test", "-e", worker.JavaBuilt()))
}

// onEachLibrary runs the test on each version of each library, a few at a time.
func onEachLibrary(t *testing.T, module string, libraries []string, test func(*testing.T, junit)) {
	onEachVersion(t, func(t *testing.T, v version) {
		for _, library := range libraries {
			t.Run(library, func(t *testing.T) {
				t.Parallel()
				needJava(t)
				jvms <- struct{}{}
				t.Cleanup(func() { <-jvms })
				test(t, junit{module: module, version: v, library: library, tags: untagged})
			})
		}
	})
}

func (j junit) run(t *testing.T) {
	t.Helper()
	args := worker.JavaCommand(j.module, string(j.version), j.without, append(j.flags, "org.junit.platform.console.ConsoleLauncher", "execute",
		"--scan-classpath", worker.JavaTests(j.module), "--include-tag", j.tags, "--fail-if-no-tests", "--disable-banner", "--disable-ansi-colors", "--details=summary")...)
	if only := os.Getenv("LUALOCK_TEST_CLASS"); only != "" {
		args = append(args, "--include-classname", ".*\\."+only)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(append(os.Environ(), j.env...), "LUALOCK_TEST_LIBRARY="+j.library)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, none := range []string{" 0 tests skipped", " 0 tests aborted", " 0 containers skipped"} {
		if !strings.Contains(string(out), none) {
			t.Fatalf("some tests did not run:\n%s", out)
		}
	}
}

var plainLibraries = []string{"lettuce", "jedis"}

func TestJavaClientPassesItsOwnTests(t *testing.T) {
	onEachLibrary(t, javaClient, plainLibraries, func(t *testing.T, j junit) {
		j.env = []string{"LUALOCK_TEST_ADDRESS=" + redistest.Get(t).Addr}
		j.run(t)
	})
}

func TestJavaUsesItsClientsSettingsOnEveryTopology(t *testing.T) {
	onEachLibrary(t, javaClient, plainLibraries, func(t *testing.T, j junit) {
		for _, kind := range []string{"server", "cluster", "sentinel"} {
			t.Run(kind, func(t *testing.T) {
				deployment, err := json.Marshal(startTLSDeployment(t, kind))
				must(t, err)
				j.tags, j.env = "deployment", []string{"LUALOCK_TEST_DEPLOYMENT=" + string(deployment)}
				j.run(t)
			})
		}
	})
}

var factories = []string{"lettuce", "jedis", "redisson"}

// onlyFactory leaves one Redis library on the class path, and Boot then makes its connection factory.
func (j junit) onlyFactory() junit {
	j.without = []string{"spring-integration", "spring-boot-integration"}
	for _, library := range factories {
		if library != j.library {
			j.without = append(j.without, library)
		}
	}
	return j
}

func springProperties(server *redistest.Server) []string {
	host, port, _ := net.SplitHostPort(server.Addr)
	return []string{"-Dspring.data.redis.host=" + host, "-Dspring.data.redis.port=" + port}
}

func TestJavaStarterPassesItsOwnTests(t *testing.T) {
	onEachLibrary(t, javaStarter, factories, func(t *testing.T, j junit) {
		// The tests change the server's settings.
		j.flags = springProperties(redistest.Start(t, redistest.Options{}))
		j.onlyFactory().run(t)
	})
}

func addressList(servers []*redistest.Server) string {
	return strings.Join(redistest.Addresses(servers), ",")
}

func TestJavaStarterWorksOnEveryTopology(t *testing.T) {
	onEachLibrary(t, javaStarter, factories, func(t *testing.T, j junit) {
		j = j.onlyFactory()
		j.tags = "deployment"
		t.Run("cluster", func(t *testing.T) {
			j.flags = []string{"-Dspring.data.redis.cluster.nodes=" + addressList(redistest.StartCluster(t, redistest.TopologyOptions{}).Servers)}
			j.run(t)
		})
		t.Run("sentinel", func(t *testing.T) {
			j.flags = []string{
				"-Dspring.data.redis.sentinel.nodes=" + addressList(redistest.StartSentinel(t, redistest.TopologyOptions{}).Sentinels),
				"-Dspring.data.redis.sentinel.master=" + redistest.Service, "-Dspring.data.redis.database=2",
			}
			j.run(t)
		})
	})
}

// The outage is replayed here, and other libraries' locks meet ours.
func TestJavaStarterGetsAlongWithItsNeighbours(t *testing.T) {
	onEachLibrary(t, javaStarter, []string{"lettuce"}, func(t *testing.T, j junit) {
		command := filepath.Join(t.TempDir(), "lualock")
		run(t, exec.Command("go", "build", "-o", command, "../cmd/lualock"))
		server := redistest.Get(t)
		j.tags, j.without, j.flags = "neighbours", []string{"redisson-spring"}, springProperties(server)
		j.env = []string{"LUALOCK_TEST_COMMAND=" + command, "LUALOCK_URL=" + server.URL()}
		j.run(t)
	})
}

package worker

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/lualock/lualock/internal/testing/harness"
)

// Redial is the ability to replace a connection that stays open and never answers.
const Redial = "redial"

// A Driver is one client on one Redis library.
type Driver struct {
	Name string
	Args []string // the worker's command line
	Env  []string // added to the test's own
	// Needs is a file that the command cannot run without, and that make test installs.
	Needs string
	// Lacks has the ops and kinds of server that the worker may answer "unsupported" to, and perhaps Redial.
	Lacks []string

	prepare func(testing.TB) // what Require does last, if anything
}

// Python returns the driver for "threads" or "asyncio", on the "oldest" or "newest" redis-py.
func Python(form, version string) Driver {
	// tools/python.sh makes a virtual environment for each version.
	interpreter := inTree(".cache/python/" + version + "/bin/python")
	return Driver{
		Name:  form + "-" + version,
		Args:  []string{interpreter, inTree("clients/python/tests/worker.py"), form},
		Env:   []string{"PYTHONPATH=" + inTree("clients/python/src"), "PYTHONDONTWRITEBYTECODE=1"},
		Needs: interpreter,
	}
}

// Node returns the driver for a library, under the name that clients/node/package.json gives it.
func Node(library string) Driver {
	d := Driver{
		Name:  library,
		Args:  []string{"node", inTree("clients/node/test/worker.js"), library},
		Needs: inTree("clients/node/node_modules/" + library),
	}
	if library == "redis-oldest" {
		// It does not tell which database its client has selected, so only that client's own connection is safe to use.
		d.Lacks = []string{"sentinel", Redial}
	}
	return d
}

// Require skips the test if the driver is not installed. Under make test it fails instead.
func (d Driver) Require(t testing.TB) {
	t.Helper()
	if _, err := os.Stat(d.Needs); d.Needs == "" || err == nil {
		if d.prepare != nil {
			d.prepare(t)
		}
		return
	}
	if os.Getenv("LUALOCK_TEST_REQUIRE") != "" {
		t.Fatalf("%s is missing", d.Needs)
	}
	t.Skipf("%s is missing, and make test would install it", d.Needs)
}

// Command returns the worker's command, not yet started.
func (d Driver) Command() *exec.Cmd {
	cmd := exec.Command(d.Args[0], d.Args[1:]...)
	cmd.Dir, cmd.Env = harness.ModuleRoot(), append(os.Environ(), d.Env...)
	return cmd
}

func inTree(path string) string { return filepath.Join(harness.ModuleRoot(), path) }

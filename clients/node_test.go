//go:build unix

package clients_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// nodeLibraries are the names under which node/package.json installs the Redis libraries.
var nodeLibraries = []string{"redis", "redis-oldest", "ioredis", "ioredis-oldest"}

// node returns a command whose tests use that library.
func node(t *testing.T, library string, args ...string) *exec.Cmd {
	t.Helper()
	installed, err := filepath.Abs(filepath.Join("node", "node_modules", library))
	must(t, err)
	need(t, "Node with "+library, exec.Command("node", "-e", "require.resolve(process.argv[1])", installed))
	cmd := exec.Command("node", args...)
	cmd.Env = append(os.Environ(), "LUALOCK_TEST_LIBRARY="+library)
	return cmd
}

func runNodeTests(t *testing.T, library, file string, env ...string) {
	t.Helper()
	cmd := node(t, library, "--test", "--test-reporter=tap", file)
	cmd.Env = append(cmd.Env, "LUALOCK_TEST_URL="+redistest.Get(t).URL())
	cmd.Env = append(cmd.Env, env...)
	if out := run(t, cmd); !strings.Contains(out, "\n# skipped 0\n") {
		t.Errorf("some tests were skipped:\n%s", out)
	}
}

func TestNodeClientPassesItsOwnTests(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("node/test/*.test.js")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no test files: %v", err)
	}
	for _, file := range files {
		libraries := nodeLibraries
		// These choose their own libraries, or use none.
		if slices.Contains([]string{"package.test.js", "sentinel.test.js", "wire.test.js"}, filepath.Base(file)) {
			libraries = libraries[:1]
		}
		for _, library := range libraries {
			t.Run(library+"/"+filepath.Base(file), func(t *testing.T) {
				t.Parallel()
				runNodeTests(t, library, file)
			})
		}
	}
}

// tlsDeployment is what node/test/deployments/tls.test.js is told.
type tlsDeployment struct {
	Kind             string   `json:"kind"`
	Addresses        []string `json:"addresses"`
	DataAddresses    []string `json:"dataAddresses"`
	Service          string   `json:"service,omitempty"`
	SentinelPassword string   `json:"sentinelPassword,omitempty"`
	CA               string   `json:"ca"`
	Cert             string   `json:"cert"`
	Key              string   `json:"key"`
}

func startTLSDeployment(t *testing.T, kind string) tlsDeployment {
	d := tlsDeployment{Kind: kind}
	var data, entries []*redistest.Server
	switch kind {
	case "server":
		data = []*redistest.Server{redistest.Start(t, redistest.Options{TLS: true})}
		entries = data
	case "cluster":
		data = redistest.StartCluster(t, redistest.TopologyOptions{TLS: true}).Servers
		entries = data
	case "sentinel":
		d.Service, d.SentinelPassword = redistest.Service, "for the Sentinels"
		group := redistest.StartSentinel(t, redistest.TopologyOptions{TLS: true, SentinelPassword: d.SentinelPassword})
		data, entries = group.Servers, group.Sentinels
	}
	for _, s := range data {
		d.DataAddresses = append(d.DataAddresses, s.TLSAddr)
	}
	for _, s := range entries {
		d.Addresses = append(d.Addresses, s.TLSAddr)
	}
	d.CA, d.Cert, d.Key = data[0].TLSFiles()
	return d
}

func TestNodeUsesItsClientsSettingsOnEveryTopology(t *testing.T) {
	t.Parallel()
	for _, library := range nodeLibraries {
		for _, kind := range []string{"server", "cluster", "sentinel"} {
			if library == "redis-oldest" && kind == "sentinel" {
				continue // it has no Sentinel client
			}
			t.Run(library+"/"+kind, func(t *testing.T) {
				t.Parallel()
				node(t, library) // skips the test before it starts any server
				deployment, err := json.Marshal(startTLSDeployment(t, kind))
				must(t, err)
				runNodeTests(t, library, "node/test/deployments/tls.test.js", "LUALOCK_TEST_DEPLOYMENT="+string(deployment))
			})
		}
	}
}

func TestNodePackageWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	app, cache := t.TempDir(), t.TempDir()
	// Out here, require('lualock') can only find the installed copy.
	program := node(t, "redis", filepath.Join(app, "program.js"))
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
	// This works offline only because both Redis libraries are optional.
	npm("install", "--prefix", app, "--no-audit", tarballs[0])

	installed := filepath.Join(app, "node_modules", "lualock")
	for _, file := range []string{"scripts/acquire.lua", "scripts/extend.lua", "scripts/inspect.lua", "scripts/release.lua", "scripts/resume.lua", "LICENSE"} {
		if !bytes.Equal(read(t, installed, file), read(t, "..", file)) {
			t.Errorf("the installed %s differs from the project's", file)
		}
	}
	if !bytes.Equal(read(t, installed, "lualock.d.ts"), read(t, source, "lualock.d.ts")) {
		t.Error("the installed types differ from the source's")
	}

	must(t, os.WriteFile(filepath.Join(app, "program.js"), read(t, source, "test", "released-program.js"), 0o600))
	program.Args = append(program.Args, filepath.Join(source, "node_modules", "redis"), redistest.Get(t).URL())
	if out := run(t, program); out != "done\n" {
		t.Errorf("the program printed %q", out)
	}
}

package redistest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// StartTwemproxy starts a real twemproxy that shards keys over the servers at these addresses,
// and returns its own. It is a local process on either back end, and is ended on cleanup.
func StartTwemproxy(t testing.TB, servers ...string) (addr string) {
	t.Helper()
	program, err := exec.LookPath("nutcracker")
	if err != nil {
		// Debian keeps it off an ordinary user's PATH.
		if program, err = exec.LookPath("/usr/sbin/nutcracker"); err != nil {
			requireServer(t, fmt.Errorf("%w: twemproxy's program, nutcracker, is not installed", errUnavailable))
		}
	}
	r, err := currentRun()
	requireServer(t, err)
	var ports [2]int // for clients, and for statistics, which cannot be turned off
	for i := range ports {
		port, reservation, err := reservePort()
		requireServer(t, err)
		t.Cleanup(func() { _ = reservation.Close() })
		ports[i] = port
	}

	addr = address(ports[0])
	config := fmt.Sprintf("locks:\n  listen: %s\n  redis: true\n  hash: murmur\n  distribution: modula\n  servers:\n", addr)
	for i, server := range servers {
		config += fmt.Sprintf("    - %s:1 shard%d\n", server, i)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "nutcracker.yml")
	requireServer(t, os.WriteFile(path, []byte(config), 0o600))
	// Debian's build would write its log and its pid to directories of the system.
	p, err := startLocal(exec.Command(program, "--conf-file", path,
		"--output", "/dev/stderr", "--pid-file", filepath.Join(dir, "pid"),
		"--stats-addr", loopback, "--stats-port", fmt.Sprint(ports[1])), r.janitor)
	requireServer(t, err)
	t.Cleanup(func() { requireServer(t, p.kill()) })

	Eventually(t, "twemproxy listens", func() bool {
		if output, exited := p.exited(); exited {
			t.Fatalf("redistest: twemproxy exited: %s", output)
		}
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return addr
}

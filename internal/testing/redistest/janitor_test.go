package redistest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"testing"
)

func TestServersGoWhenTheTestBinaryIsKilled(t *testing.T) {
	t.Parallel()
	const victimEnv = "LUALOCK_TEST_VICTIM"
	s := Get(t)
	if os.Getenv(victimEnv) != "" {
		s.Pause() // or a local server could die of its broken output pipe
		fmt.Printf("%q %q\n", s.Addr, s.node.run.janitor.dir)
		_, _ = io.ReadAll(os.Stdin)
		return
	}

	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimEnv+"=1", "LUALOCK_TEST_REPORT=")
	_, inErr := victim.StdinPipe()
	output, outErr := victim.StdoutPipe()
	if err := errors.Join(inErr, outErr, victim.Start()); err != nil {
		t.Fatal(err)
	}
	var addr, dir string
	_, err := fmt.Fscanf(output, "%q %q", &addr, &dir)
	listening := func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil
	}
	wasListening := err == nil && listening()
	_, _ = victim.Process.Kill(), victim.Wait()
	if !wasListening {
		t.Fatalf("the victim had no server: %v", err)
	}

	Eventually(t, "the files are gone", func() bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
	Eventually(t, "the server is gone", func() bool { return !listening() })
	equal(t, "another binary's server", s.Do("PING"), "PONG")
}

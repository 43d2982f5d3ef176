//go:build unix

package fencesql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"testing"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestPostgresGoesWhenTheTestBinaryIsKilled(t *testing.T) {
	const victimEnv = "LUALOCK_TEST_VICTIM"
	server := needPostgres(t)
	if os.Getenv(victimEnv) != "" {
		fmt.Println(server.dir)
		_, _ = io.ReadAll(os.Stdin) // waits to be killed
		return
	}

	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimEnv+"=1")
	_, inErr := victim.StdinPipe()
	output, outErr := victim.StdoutPipe()
	OK(t, errors.Join(inErr, outErr, victim.Start()))
	t.Cleanup(func() { _, _ = victim.Process.Kill(), victim.Wait() })
	var dir string
	_, err := fmt.Fscanln(output, &dir)
	OK(t, err)

	// A new connection would fail as soon as the socket's file is gone. One that
	// is open already breaks only when the server has really stopped.
	ctx := context.Background()
	conn, err := connect(t, dir, "public").Conn(ctx)
	OK(t, err)
	defer conn.Close()
	OK(t, conn.PingContext(ctx))

	OK(t, victim.Process.Kill())
	redistest.Eventually(t, "the server is gone", func() bool { return conn.PingContext(ctx) != nil })
	redistest.Eventually(t, "the files are gone", func() bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
}

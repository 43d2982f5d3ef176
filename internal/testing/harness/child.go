package harness

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// Roles has the functions that a Child can run, by name.
var Roles = map[string]func(url string) error{}

// Main is the body of a TestMain. In the test process it runs the tests, and in a Child it runs that child's role.
func Main(m *testing.M) {
	if role := os.Getenv("LUALOCK_TEST_ROLE"); role != "" {
		if err := Roles[role](os.Getenv("LUALOCK_TEST_URL")); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(redistest.Main(m))
}

// Child is a running program. Lines has its standard output, and is closed when that ends.
type Child struct {
	*exec.Cmd
	Input io.WriteCloser
	Lines <-chan string
}

// Spawn starts the test binary as a Child that plays one of the Roles.
func Spawn(t *testing.T, role, url string) Child {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "LUALOCK_TEST_ROLE="+role, "LUALOCK_TEST_URL="+url)
	cmd.Stderr = os.Stderr
	return StartChild(t, cmd)
}

// StartChild starts cmd, and kills it when the test ends. Unless cmd has a Stderr, Lines has its standard error too.
func StartChild(t *testing.T, cmd *exec.Cmd) Child {
	t.Helper()
	input, err := cmd.StdinPipe()
	OK(t, err)
	output, err := cmd.StdoutPipe()
	OK(t, err)
	if cmd.Stderr == nil {
		cmd.Stderr = cmd.Stdout
	}
	OK(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	lines := make(chan string, 16)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return Child{cmd, input, lines}
}

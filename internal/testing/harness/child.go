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

// Child is the test binary, playing one of the Roles.
type Child struct {
	*exec.Cmd
	Input io.WriteCloser
	Lines <-chan string
}

// Spawn starts a Child, which is killed when the test ends.
func Spawn(t *testing.T, role, url string) Child {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "LUALOCK_TEST_ROLE="+role, "LUALOCK_TEST_URL="+url)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	OK(t, err)
	output, err := cmd.StdoutPipe()
	OK(t, err)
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

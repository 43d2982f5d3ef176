package redistest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

const (
	janitorDirEnv        = "LUALOCK_TEST_JANITOR_DIR"
	janitorContainersEnv = "LUALOCK_TEST_JANITOR_CONTAINERS"
)

// A janitor is a second copy of this binary that removes the run's servers and
// files when its standard input ends. The kernel closes that pipe even after a
// panic, a timeout or SIGKILL, when no deferred call would run.
type janitor struct {
	dir    string // holds the run's files, and labels its containers
	cmd    *exec.Cmd
	input  io.WriteCloser
	stderr bytes.Buffer // owned by cmd until it is waited for
}

// A janitor process starts here and not in Main, because a program that only calls Launch needs a janitor too.
func init() {
	if dir := os.Getenv(janitorDirEnv); dir != "" {
		beJanitor(dir, os.Getenv(janitorContainersEnv) == "true")
		os.Exit(0)
	}
}

func startJanitor(containers bool) (*janitor, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	j := &janitor{cmd: exec.Command(self)}
	if j.input, err = j.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	ready, err := j.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if j.dir, err = os.MkdirTemp("", "redistest"); err != nil {
		return nil, err
	}
	j.cmd.Env = append(os.Environ(), janitorDirEnv+"="+j.dir, janitorContainersEnv+"="+strconv.FormatBool(containers))
	j.cmd.Stderr = &j.stderr
	j.cmd.SysProcAttr = ownProcessGroup() // out of reach of Ctrl-C
	if err = j.cmd.Start(); err == nil {
		_, err = ready.Read(make([]byte, 1))
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(j.dir))
	}
	return j, nil
}

// finish has the janitor clean up now, and waits for it.
func (j *janitor) finish() error {
	_, err := io.WriteString(j.input, "finished")
	err = errors.Join(err, j.input.Close())
	_ = j.cmd.Wait() // it ends by killing itself, so its exit status means nothing
	if err == nil && j.stderr.Len() > 0 {
		err = errors.New(j.stderr.String())
	}
	if err != nil {
		return fmt.Errorf("remove the servers: %w", err)
	}
	return nil
}

func beJanitor(dir string, containers bool) {
	// If the parent dies while one of its servers is paused, the kernel sends SIGHUP to this process group.
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE)
	fmt.Println("ready")
	lastMessage, _ := io.ReadAll(os.Stdin)

	var err error
	if containers {
		err = removeContainers(dir)
	}
	err = errors.Join(err, os.RemoveAll(dir))
	if containers && len(lastMessage) == 0 {
		// The engine may still be creating a container for the dead parent.
		for range 5 {
			time.Sleep(time.Second)
			err = errors.Join(err, removeContainers(dir), os.RemoveAll(dir))
		}
	}
	if err != nil {
		fmt.Fprint(os.Stderr, err)
	}
	killOwnProcessGroup()
}

//go:build unix

package redistest

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

type localBackend struct {
	path   string
	reason string // why Docker is not used, if it was tried
}

func newLocal(reason string) (backend, error) {
	path, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, err
	}
	return localBackend{path: path, reason: reason}, nil
}

func (b localBackend) String() string {
	if b.reason == "" {
		return "as a local process, " + b.path
	}
	return "as a local process, " + b.path + " (" + b.reason + ")"
}

func (b localBackend) start(s spec, j *janitor) (process, error) {
	data, err := os.MkdirTemp(s.dir, "data")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(b.path, s.commandLine(s.dir, loopback, strconv.Itoa(s.port), strconv.Itoa(s.tlsPort))...)
	cmd.Dir = data
	cmd.Args = append(cmd.Args, "--dir", data) // a rewritten configuration file names the previous directory
	return startLocal(cmd, j)
}

// startLocal starts a process in the janitor's process group, so that j kills it at the end.
func startLocal(cmd *exec.Cmd, j *janitor) (process, error) {
	p := &localProcess{cmd: cmd, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	// The janitor kills its own process group. A list of process ids would miss
	// a server that has only just started, and could name a reused id.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: j.cmd.Process.Pid}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // the output says more than the exit status
		close(p.done)
	}()
	return p, nil
}

// cmd owns output until done is closed.
type localProcess struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	done   chan struct{}
}

func (p *localProcess) pause() error  { return p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *localProcess) resume() error { return p.cmd.Process.Signal(syscall.SIGCONT) }

func (p *localProcess) kill() error {
	if err := p.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-p.done
	return nil
}

func (p *localProcess) exited() (string, bool) {
	select {
	case <-p.done:
		return p.output.String(), true
	default:
		return "", false
	}
}

func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killOwnProcessGroup kills the process group that this process leads. It names the group by this process's ID, so it
// does nothing if the process is only a member of someone else's group.
func killOwnProcessGroup() { _ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) }

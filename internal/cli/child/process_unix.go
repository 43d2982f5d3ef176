//go:build unix

package child

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	groupPoll = 5 * time.Millisecond // no event says that a group is empty
	// killWait bounds the wait for a killed group, which may have a member that
	// is stuck in the kernel or belongs to another user.
	killWait = time.Second
)

var fatalSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGALRM, syscall.SIGUSR1, syscall.SIGUSR2,
}

// Process is a command that leads a process group of its own. Its methods are
// for one goroutine.
type Process struct {
	pid      int
	terminal terminal
	stops    chan syscall.Signal // why the command was suspended, from reap to relay
	exited   chan struct{}
	code     int         // set by reap before it closes exited
	empty    atomic.Bool // the group was seen empty, so its number may be another's
	closing  chan struct{}
	closed   chan struct{}
}

// Start starts the command, or returns a [*StartError]. The caller must call Close.
func Start(c Config) (*Process, error) {
	// Suspended, or killed by a broken pipe, the wrapper could not stop the
	// command. These are caught, since ignoring them would be inherited.
	control := make(chan os.Signal, 16)
	signal.Notify(control, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGWINCH, syscall.SIGPIPE)

	p := &Process{
		terminal: openTerminal(), stops: make(chan syscall.Signal),
		exited: make(chan struct{}), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	cmd := c.command()
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Err = nil // the user put that directory on PATH
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Foreground: p.terminal.isInteractive(), Ctty: int(p.terminal)}
	bindToParent(cmd.SysProcAttr)

	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the starting thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		p.pid = cmd.Process.Pid
		started <- nil
		p.collectChildren()
	}()
	err := <-started
	// Only so can the wrapper take the terminal back from the background.
	signal.Ignore(syscall.SIGTTOU)
	if err != nil {
		if cmd.SysProcAttr.Foreground { // the terminal changes hands before the exec
			p.terminal.give(syscall.Getpgrp())
		}
		p.terminal.close()
		return nil, startError(cmd, err)
	}
	go p.relay(c, control)
	return p, nil
}

// collectChildren collects the command and any orphans, whose zombies would count as
// members of the group. Unlike exec.Cmd.Wait, it also sees a suspension.
func (p *Process) collectChildren() {
	command := p.pid
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return // no child is left
		case pid != command:
		case status.Stopped():
			p.stops <- status.StopSignal()
		case status.Exited(), status.Signaled():
			command, p.code = 0, status.ExitStatus()
			if status.Signaled() {
				p.code = SignalCode(status.Signal())
			}
			p.signal(0) // to note an empty group before its number is reused
			close(p.exited)
		}
	}
}

// signal sends sig to the group, and reports whether that has a member.
func (p *Process) signal(sig syscall.Signal) bool {
	if !p.empty.Load() && errors.Is(syscall.Kill(-p.pid, sig), syscall.ESRCH) {
		p.empty.Store(true)
	}
	return !p.empty.Load()
}

// Stop sends the group TERM and, if any of it outlasts the grace, KILL. It
// returns once the command has ended.
func (p *Process) Stop(grace time.Duration) {
	p.signal(syscall.SIGTERM)
	p.signal(syscall.SIGCONT) // a suspended process acts on nothing
	p.awaitEmpty(grace)
	p.signal(syscall.SIGKILL)
	p.awaitEmpty(killWait)
	<-p.exited
}

func (p *Process) awaitEmpty(limit time.Duration) {
	for end := time.Now().Add(limit); p.signal(0) && time.Now().Before(end); {
		time.Sleep(min(groupPoll, time.Until(end)))
	}
}

// Close waits for the command to end, and takes the terminal back. It leaves
// the rest of the group running.
func (p *Process) Close() {
	<-p.exited
	close(p.closing)
	<-p.closed
	p.terminal.takeBack(p.pid)
	p.terminal.close()
}

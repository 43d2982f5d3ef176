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
	groupPoll = 5 * time.Millisecond // we poll, because the kernel sends no event when a group becomes empty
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
	stops    chan syscall.Signal // why the command was suspended; collectChildren sends, relay receives
	exited   chan struct{}
	code     int         // set by collectChildren before it closes exited
	empty    atomic.Bool // the group was seen empty, so another group may now have its ID
	closing  chan struct{}
	closed   chan struct{}
}

// Start starts the command, or returns a [*StartError]. The caller must call Close.
func Start(c Config) (*Process, error) {
	// The wrapper must not be suspended, or killed by a broken pipe, because it could then not stop the command. We
	// catch these signals and do not ignore them, since the command would inherit an ignored signal.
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
		// Linux sends the parent-death signal when the thread that started the command ends. So keep that thread alive.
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
	// A background process that takes the terminal gets SIGTTOU, unless it ignores that signal. The wrapper must be
	// able to take the terminal back.
	signal.Ignore(syscall.SIGTTOU)
	if err != nil {
		if cmd.SysProcAttr.Foreground { // the child took the terminal before its exec failed
			p.terminal.give(syscall.Getpgrp())
		}
		p.terminal.close()
		return nil, startError(cmd, err)
	}
	go p.relay(c, control)
	return p, nil
}

// collectChildren waits for the command and for any adopted orphans, whose zombies would otherwise count as members of
// the group. Unlike exec.Cmd.Wait, it also notices when the command is suspended.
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
			p.signal(0) // records an empty group now, before its ID can be reused
			close(p.exited)
		}
	}
}

// signal sends sig to the process group, and reports whether the group still has a member.
func (p *Process) signal(sig syscall.Signal) bool {
	if !p.empty.Load() && errors.Is(syscall.Kill(-p.pid, sig), syscall.ESRCH) {
		p.empty.Store(true)
	}
	return !p.empty.Load()
}

// Stop sends TERM to the process group, and then KILL if any process is left after the grace time. It returns
// once the command has ended.
func (p *Process) Stop(grace time.Duration) {
	p.signal(syscall.SIGTERM)
	p.signal(syscall.SIGCONT) // a suspended process cannot handle TERM until it continues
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

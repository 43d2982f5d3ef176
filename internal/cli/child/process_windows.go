package child

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// The console delivers these to the command too, so they are not passed on.
var fatalSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// Process is a command in a job object of its own. Its methods are for one goroutine.
type Process struct {
	job    windows.Handle
	exited chan struct{}
	code   int // set before exited is closed
}

// Start starts the command, or returns a [*StartError]. The caller must call Close.
func Start(c Config) (*Process, error) {
	cmd := c.command()
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, startError(cmd, err)
	}
	if err = cmd.Start(); err == nil {
		if err = assign(job, cmd.Process.Pid); err != nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
	}
	if err != nil {
		_ = windows.CloseHandle(job)
		return nil, startError(cmd, err)
	}
	p := &Process{job: job, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the exit code is all that we need
		p.code = cmd.ProcessState.ExitCode()
		close(p.exited)
	}()
	return p, nil
}

func assign(job windows.Handle, pid int) error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	return windows.AssignProcessToJobObject(job, process)
}

// Stop ends the whole job with no grace, since Windows has no TERM to send. It
// returns once the command has ended.
func (p *Process) Stop(time.Duration) {
	_ = windows.TerminateJobObject(p.job, 1)
	<-p.exited
}

// Close waits for the command to end. It leaves the rest of the job running.
func (p *Process) Close() {
	<-p.exited
	_ = windows.CloseHandle(p.job)
}

// Package child runs one command in such a way that it can be stopped together with every process that it starts.
//
// The package takes over the program's signals and waits for all of the program's children. So it suits only a program
// that runs one command and then exits. The comments call that program the wrapper.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
)

// Config says what to run. The command inherits the standard streams.
type Config struct {
	Args    []string
	Env     []string
	Signals <-chan os.Signal // from Catch, to pass on
	Notify  func(message any)
}

// Catch catches the signals that would otherwise end the program, and delivers them on the channel. It leaves an
// ignored signal alone, because catching it would undo nohup for both the wrapper and the command.
func Catch() <-chan os.Signal {
	signals := make(chan os.Signal, 4*len(fatalSignals))
	for _, sig := range fatalSignals {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// SignalCode is the exit code that a shell reports for a death by sig.
func SignalCode(sig os.Signal) int { return 128 + int(sig.(syscall.Signal)) }

// StartError means that the command never ran.
type StartError struct {
	Code  int // as in a shell: 127 if it was not found, and otherwise 126
	name  string
	cause string
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %q: %s", e.name, e.cause) }

func startError(cmd *exec.Cmd, err error) *StartError {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	name := cmd.Args[0]
	switch {
	case errors.Is(err, exec.ErrNotFound) && isOnPath(name):
		return &StartError{126, name, "it is on PATH, but not executable"}
	case errors.Is(err, exec.ErrNotFound), name == "":
		return &StartError{127, name, "command not found"}
	case errors.Is(err, fs.ErrNotExist) && isFile(cmd.Path):
		return &StartError{127, name, "its interpreter was not found: check the #! line and its line ending"}
	case errors.Is(err, fs.ErrNotExist):
		return &StartError{127, name, err.Error()}
	case errors.Is(err, syscall.ENOEXEC):
		return &StartError{126, name, "it is neither a program for this machine nor a script with a #! line"}
	default:
		return &StartError{126, name, err.Error()}
	}
}

func isOnPath(name string) bool {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if isFile(filepath.Join(dir, name)) {
			return true
		}
	}
	return false
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

func (c Config) command() *exec.Cmd {
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Env, os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// Exited is closed once the command itself has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Code waits for the command to end, and returns its exit code as a shell would.
func (p *Process) Code() int {
	<-p.exited
	return p.code
}

//go:build unix

package child

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminal is a file descriptor of the controlling terminal. It is -1 if there is none, and every call then fails harmlessly.
//
// Only the terminal's foreground process group may read it, and only that group gets Ctrl-C. So the command gets each
// Ctrl-C exactly once: either directly, or passed on by the wrapper.
type terminal int

func openTerminal() terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return terminal(fd)
}

func (t terminal) close() { _ = unix.Close(int(t)) }

func (t terminal) foreground() (group int, ok bool) {
	group, err := unix.IoctlGetInt(int(t), unix.TIOCGPGRP)
	return group, err == nil
}

func (t terminal) isOurs() bool {
	group, ok := t.foreground()
	return ok && group == syscall.Getpgrp()
}

// isInteractive reports whether the command should have the terminal from the start. In a pipeline the command gets
// the terminal only when it tries to use it, since another program of the pipeline may need it.
func (t terminal) isInteractive() bool {
	return t.isOurs() && terminal(unix.Stdin).isOurs() && terminal(unix.Stdout).isOurs()
}

// give makes group the foreground group. That can fail only if the terminal or the group is gone, so the error is ignored.
func (t terminal) give(group int) { _ = unix.IoctlSetPointerInt(int(t), unix.TIOCSPGRP, group) }

// lend gives the terminal to the group, and reports false if that must wait
// because the wrapper is in the background.
func (t terminal) lend(group int) bool {
	owner, ok := t.foreground()
	if ok && owner == syscall.Getpgrp() {
		t.give(group)
		return true
	}
	return !ok || owner == group
}

// takeBack returns the terminal to the wrapper if group has it, or if the group that has it is dead. It never takes
// the terminal from a shell that has taken it back in the meantime.
func (t terminal) takeBack(group int) {
	if owner, ok := t.foreground(); ok && (owner == group || errors.Is(unix.Kill(-owner, 0), unix.ESRCH)) {
		t.give(syscall.Getpgrp())
		t.resumeNeighbours()
	}
}

// resumeNeighbours continues the other programs of the wrapper's pipeline, in case the terminal has suspended them.
func (t terminal) resumeNeighbours() {
	if t.isOurs() {
		_ = unix.Kill(0, unix.SIGCONT)
	}
}

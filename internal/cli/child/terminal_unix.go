//go:build unix

package child

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// terminal is a descriptor of the controlling terminal, or -1, on which every
// call fails harmlessly. Only its foreground group may read it, and only that
// group gets Ctrl-C: so the command gets it once, directly or from the wrapper.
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

// isInteractive reports whether the command should have the terminal from the
// start. In a pipeline it gets it on demand, since a neighbour may be using it.
func (t terminal) isInteractive() bool {
	return t.isOurs() && terminal(unix.Stdin).isOurs() && terminal(unix.Stdout).isOurs()
}

// give fails only if the terminal or the group has gone.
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

// takeBack takes the terminal from the group, or from a dead one that it was
// passed on to, but never from a shell that has claimed it meanwhile.
func (t terminal) takeBack(group int) {
	if owner, ok := t.foreground(); ok && (owner == group || errors.Is(unix.Kill(-owner, 0), unix.ESRCH)) {
		t.give(syscall.Getpgrp())
		t.resumeNeighbours()
	}
}

// resumeNeighbours continues those in the wrapper's group that the terminal has suspended.
func (t terminal) resumeNeighbours() {
	if t.isOurs() {
		_ = unix.Kill(0, unix.SIGCONT)
	}
}

package child

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// bindToParent has the command die with the wrapper, and has the wrapper adopt
// the command's orphans, since a container may have no init to reap them.
func bindToParent(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = syscall.SIGKILL
	// If this is refused, a stop at worst waits out its grace.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

package child

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// bindToParent makes the kernel kill the command if the wrapper dies. It also makes the wrapper adopt the command's
// orphans, since a container may have no init process to wait for them.
func bindToParent(attr *syscall.SysProcAttr) {
	attr.Pdeathsig = syscall.SIGKILL
	// If this fails, zombies may stay in the group. The worst result is that Stop waits for the whole grace time.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

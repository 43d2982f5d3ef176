//go:build unix && !linux

package child

import "syscall"

// bindToParent does nothing here: the command outlives a wrapper that is killed.
func bindToParent(*syscall.SysProcAttr) {}

//go:build linux

package main

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// sleeper sleeps on a timerfd, since Go's own short sleeps can take a whole
// millisecond. It belongs to one goroutine.
type sleeper struct {
	fd   int
	file *os.File
}

func newSleeper() sleeper {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		panic(err)
	}
	return sleeper{fd, os.NewFile(uintptr(fd), "timerfd")}
}

func (s sleeper) sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	if err := unix.TimerfdSettime(s.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		panic(err)
	}
	var expirations [8]byte
	if _, err := s.file.Read(expirations[:]); err != nil {
		panic(err)
	}
}

func (s sleeper) close() { _ = s.file.Close() }

// processCPU returns the CPU time that this process has used.
func processCPU() time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

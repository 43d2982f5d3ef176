// Package clocktest imitates a host that was suspended, which a test cannot bring about.
package clocktest

import (
	"time"
	"unsafe"
)

// BeforeSuspension returns t, a reading of time.Now, as it would be if the host had since been
// suspended for d: that much further back on the wall clock, and no further on the monotonic one.
func BeforeSuspension(t time.Time, d time.Duration) time.Time {
	// Package time offers no way to move one reading without the other.
	type layout struct {
		wall      uint64
		monotonic int64
	}
	moved := t.Add(-d)
	(*layout)(unsafe.Pointer(&moved)).monotonic += int64(d)
	if moved.Sub(t) != 0 || t.Round(0).Sub(moved.Round(0)) != d {
		panic("clocktest: the time has no monotonic reading, or time.Time has a new layout")
	}
	return moved
}

// Package clock compares times by both of the clocks that a time.Time carries.
//
// Go compares two readings of time.Now by the monotonic clock alone. That clock can stand still while the host is
// suspended, but the server's leases still run out. The wall clock keeps running, but it can be set back. So this
// package counts a moment as reached when either clock has reached it.
package clock

import "time"

// Left returns how long after now the moment is, by the clock that leaves less time.
func Left(now, moment time.Time) time.Duration {
	return min(moment.Sub(now), moment.Round(0).Sub(now.Round(0)))
}

// Before reports whether now is before the moment by both clocks.
func Before(now, moment time.Time) bool { return Left(now, moment) > 0 }

// Skew returns how much further the wall clock has moved than the monotonic one, from then until now.
func Skew(then, now time.Time) time.Duration { return now.Round(0).Sub(then.Round(0)) - now.Sub(then) }

package wire

import "time"

const (
	minWindow   = 16
	firstWindow = 1024
	// baseWindow is the size up to which the window grows as long as replies are well within the timeout.
	baseWindow = 2048
	maxWindow  = 1 << 17

	// lightLoad is a number of calls in flight so small that they hardly delay the next call. It is what all lanes
	// together may have when the window is at its smallest.
	lightLoad = lanes * minWindow
	// slack is how much slower replies may always become when the window grows past baseWindow. On a slow link,
	// half of the reply time is allowed instead.
	slack = 50 * time.Millisecond
)

// window is how many calls a lane may have in flight. It adapts to how long replies take.
//
// No fixed number suits every link. With too few, a distant server is idle while renewals wait. With too many,
// calls pile up on a narrow link or a busy server, where they time out and can no longer be shed. So the window
// doubles in each round trip while calls wait for room, and halves while replies are slow.
//
// What counts as slow depends on the size. Above baseWindow, the window shrinks as soon as its growth has only
// added delay. Below baseWindow, it shrinks only when replies come close to the timeout. That is because replies
// also get slower when the link's own delay rises, and such a link needs a larger window.
type window struct {
	size    int
	timeout time.Duration

	// How long a reply takes: with a light load, with the base window or less, and just now.
	roundTrip, atBase, latest time.Duration
	replies                   int
}

// load describes how busy the connection was when a call was written.
type load struct{ light, withinBase bool }

func (w *window) loadOf(inFlight int) load {
	return load{light: inFlight < lightLoad, withinBase: w.size <= baseWindow}
}

// ceiling is the reply time above which the window shrinks, whatever its size.
func (w *window) ceiling() time.Duration { return max(w.timeout/3, w.roundTrip*3/2) }

// observe adjusts the window for one reply. wanted says that other calls are waiting for the window to grow.
func (w *window) observe(took time.Duration, loadAtSend load, wanted bool) {
	w.latest = took
	if loadAtSend.light || took < w.roundTrip {
		w.roundTrip = took
	}
	if loadAtSend.withinBase || took < w.atBase {
		w.atBase = took
	}
	w.replies++
	switch {
	case took > w.ceiling():
		w.shrinkTo(minWindow)
	case took > w.atBase+max(w.atBase/2, slack):
		w.shrinkTo(baseWindow)
	case !wanted:
	case w.size < baseWindow && took > max(w.ceiling()/3, w.roundTrip*3/2):
		// A reply shows the effect of the size that the window had a round trip ago. This close to the ceiling,
		// doubling could overshoot it by far, so grow slowly.
		if w.replies%8 == 0 {
			w.size++
		}
	default:
		w.size = min(maxWindow, w.size+1)
	}
}

func (w *window) shrinkTo(least int) {
	if w.replies%2 == 0 && w.size > least {
		w.size--
	}
}

package wire

import "time"

const (
	minWindow   = 16
	firstWindow = 1024
	// baseWindow is how far the window grows on the sole condition that replies are well within the timeout.
	baseWindow = 2048
	maxWindow  = 1 << 17

	// lightLoad is so few calls in flight that they hardly delay the next. It is
	// as many as the lanes have when the window is at its smallest.
	lightLoad = lanes * minWindow
	// slack is how much a short reply time may lengthen as the window grows past its base.
	slack = 50 * time.Millisecond
)

// window is how many calls a lane may have in flight, as learnt from the replies.
//
// No fixed number suits every link. Too few, and a distant server idles while renewals wait.
// Too many, and calls pile up on a narrow link or a busy server, where they time out and cannot
// be taken back. So the window doubles in each round trip while calls wait for it, and halves
// while replies are slow.
//
// Slow has two meanings. Past its base, the window gives up any growth that only adds delay.
// Below its base, it shrinks only to keep clear of the timeout: a link whose delay has
// risen also has slower replies, and needs a larger window, not a smaller one.
type window struct {
	size    int
	timeout time.Duration

	// How long a reply takes: with a light load, with the base window or less, and just now.
	roundTrip, atBase, latest time.Duration
	replies                   int
}

// load is what a call met when it was written.
type load struct{ light, withinBase bool }

func (w *window) loadOf(inFlight int) load {
	return load{light: inFlight < lightLoad, withinBase: w.size <= baseWindow}
}

// ceiling is the longest that replies may take, whatever the size.
func (w *window) ceiling() time.Duration { return max(w.timeout/3, w.roundTrip*3/2) }

// observe takes in one reply. wanted says that other calls are waiting for the window to grow.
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
		// A reply tells of the size a round trip ago, so doubling now could go far past the ceiling.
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

package wire

import (
	"testing"
	"time"
)

// Under a steady backlog no call meets a light load, so the window must learn from the others.
func TestTheWindowGrowsAgainAfterTheDelayRisesUnderABacklog(t *testing.T) {
	w := window{size: baseWindow, timeout: 3 * time.Second}
	w.observe(100*time.Millisecond, w.loadOf(0), false)
	for range 10 {
		w.observe(700*time.Millisecond, w.loadOf(baseWindow), true)
	}
	if w.size != baseWindow+10 {
		t.Errorf("the size is %d", w.size)
	}
}

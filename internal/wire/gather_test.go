//go:build go1.25

package wire

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASmallBatchWaitsOnlyBehindManyCallsAndOnlyBriefly(t *testing.T) {
	for name, c := range map[string]struct {
		inFlight, queued int
		wait             time.Duration
	}{
		"a few in flight":    {busyFrom - 1, 1, 0},
		"many in flight":     {40, 19, maxGathering},
		"half as many again": {40, 20, 0},
		"a large batch":      {500, largeBatch, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			const roundTrip = 100 * time.Millisecond
			l, ping := newLink(t, roundTrip, 0), Request{Command: "PING"}
			l.burst(1, ping)
			for range c.inFlight {
				l.router.Start(ping, func(Response) {})
			}
			time.Sleep(roundTrip / 2)
			if failed, took := l.burst(c.queued, ping); failed > 0 || took != roundTrip+c.wait {
				t.Errorf("%s: %d failed, and the rest took %v", name, failed, took)
			}
		})
	}
}

func TestASmallBatchLeavesAsSoonAsTheServerHasCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = maxGathering / 10
		l, ping := newLink(t, roundTrip, 0), Request{Command: "PING"}
		l.burst(1, ping)
		for range largeBatch {
			l.router.Start(ping, func(Response) {})
			synctest.Wait()
		}
		if _, took := l.burst(1, ping); took != 2*roundTrip {
			t.Errorf("it took %v", took)
		}
	})
}

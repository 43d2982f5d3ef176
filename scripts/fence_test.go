package scripts_test

import "testing"

// fence takes and frees the lock, and checks that the fence is stored digit for digit.
func (r *rig) fence() int64 {
	r.Helper()
	fence := r.expect(1, "acquire", withFence, "a", lease)[1].(int64)
	r.equal("stored fence", r.number(r.server.Do("GET", fenceKey)), fence)
	if left := r.server.Do("PTTL", fenceKey).(int64); left <= 0 || left > 60_000 {
		r.Fatalf("the fence key has %d ms left", left)
	}
	r.expect(1, "release", withQueue, "a")
	return fence
}

func (r *rig) microseconds() int64 {
	time := r.server.Do("TIME").([]any)
	return r.number(time[0])*1e6 + r.number(time[1])
}

func TestFencesKeepRisingAfterTheirKeyIsGone(t *testing.T) {
	r := newRig(t)
	var last int64
	for range 20 {
		before := r.microseconds()
		fence := r.fence()
		if after := r.microseconds(); fence <= last || fence < before || fence > after {
			t.Fatalf("fence %d follows %d, between the times %d and %d", fence, last, before, after)
		}
		last = fence
		r.server.Do("DEL", fenceKey)
	}
}

func TestFenceAheadOfTheClockRisesByExactlyOne(t *testing.T) {
	r := newRig(t)
	// The second is followed by a round number, which Lua likes to abbreviate.
	for _, stored := range []int64{r.microseconds() + 3600e6, 8e15 - 1, 1<<53 - 4} {
		r.server.Do("SET", fenceKey, stored)
		r.equal("fence", r.fence(), stored+1)
		r.take("a", exclusive)
		r.equal("resumed", r.run("resume", []string{name, fenceKey}, "b", lease, "a"), []any{int64(1), stored + 2})
		r.equal("stored fence", r.number(r.server.Do("GET", fenceKey)), stored+2)
		r.expect(1, "release", withQueue, "b")
	}
}

func TestFenceTooLargeToRiseIsRefused(t *testing.T) {
	r := newRig(t)
	for _, stored := range []int64{1 << 53, 1e16 - 1} {
		r.server.Do("SET", fenceKey, stored)
		r.refused("acquire", withFence, "a", lease)
	}
}

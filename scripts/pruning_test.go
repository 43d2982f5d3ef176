package scripts_test

import (
	"fmt"
	"testing"
)

func TestDeadWaitersStallTheQueueForOnePlaceInAll(t *testing.T) {
	for kind, limit := range map[string]string{"exclusive": exclusive, "semaphore": "1"} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			r.take("a", limit)
			for i := range 50 {
				r.wait(fmt.Sprint("dead", i), limit, place)
			}
			r.wait("live", limit, place)
			r.expect(1, "release", withQueue, "a")
			r.holders(map[string]int64{"dead0": 3})
			r.pass(place - tick)
			r.wait("live", limit, place)
			r.pass(2 * tick)
			r.take("live", limit)
			r.equal("keys", r.server.Keys(), nameOnly)
			r.equal("messages", r.messages(), []string{"dead0=go"})
		})
	}
}

func TestPruningOfPlacesIsCappedAndMakesProgress(t *testing.T) {
	r := newRig(t)
	r.take("a", exclusive)
	for i := range 350 {
		r.wait(fmt.Sprint("dead", i), exclusive, tick)
	}
	r.wait("live", exclusive, place)
	r.pass(2 * tick)
	r.equal("waiters, with the dead past the first 256", r.run("inspect", withQueue)[1], int64(351-256))
	r.equal("details, which look further", r.run("inspect", withQueue, "1")[:6], []any{int64(0), int64(1), int64(-1), int64(0), int64(1), "live"})

	r.expect(1, "release", withQueue, "a")
	r.equal("places", len(r.look().Queue), 251)
	for _, want := range []int{151, 51} {
		askAgain := []any{int64(0), "", int64(0), int64(0)}
		r.equal("a newcomer's reply", r.run("acquire", withQueue, "newcomer", lease), askAgain)
		r.equal("places", len(r.look().Queue), want)
	}
	r.equal("holder", r.expect(0, "acquire", withQueue, "newcomer", lease)[1], "live")
	r.equal("keys", r.server.Keys(), nameOnly)
}

func TestPruningOfSharesIsCappedAndMakesProgress(t *testing.T) {
	r := newRig(t)
	r.take("live", "251")
	for i := range 250 {
		r.expect(1, "acquire", nameOnly, fmt.Sprint("dead", i), tick, "251")
	}
	r.pass(2 * tick)
	for _, dead := range []int64{150, 50, 0} {
		r.take("newcomer", "251")
		r.equal("members, with the marker", r.server.Do("ZCARD", name), dead+3)
	}
	r.holders(map[string]int64{"live": 7, "newcomer": 9})
}

func TestReadersBeyondTheCapAreServedByThoseBeforeThem(t *testing.T) {
	r := newRig(t)
	r.take("writer", exclusive)
	for i := range 150 {
		r.wait(fmt.Sprint("reader", i), "0", place)
	}
	r.expect(1, "release", withQueue, "writer")
	r.equal("readers woken", len(r.messages()), 100)
	r.take("reader0", "0")
	r.equal("further readers woken", len(r.messages()), 50)
	r.equal("holders", len(r.look().Holders), 150)
}

func TestExpiredShareHoldsNothingBeforeItIsPruned(t *testing.T) {
	r := newRig(t)
	r.take("live", "2")
	r.expect(1, "acquire", nameOnly, "expired", tick, "2")
	r.wait("next", "2", place)
	r.pass(2 * tick)
	r.expect(0, "extend", nameOnly, "expired", lease)
	r.expect(0, "resume", nameOnly, "heir", lease, "expired")
	r.expect(0, "release", nameOnly, "expired")
	r.expect(0, "acquire", withQueue, "expired", lease, "2")
	r.holders(map[string]int64{"live": 7, "next": 1})
}

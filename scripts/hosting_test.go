package scripts_test

import (
	"fmt"
	"strings"
	"testing"
)

func (r *rig) fillMemory() {
	r.server.Do("CONFIG", "SET", "maxmemory-policy", "noeviction")
	r.server.Do("CONFIG", "SET", "maxmemory", "1")
	r.Cleanup(func() { r.server.Do("CONFIG", "SET", "maxmemory", "0") })
	if _, err := r.server.Try("SET", "probe", "1"); err == nil || !strings.Contains(err.Error(), "OOM") {
		r.Fatalf("SET on a full server: %v", err)
	}
}

var kinds = map[string]string{"exclusive": exclusive, "shared": "0", "semaphore": "1"}

func TestExtendAndReleaseWorkWithMemoryFull(t *testing.T) {
	for kind, limit := range kinds {
		for _, keys := range [][]string{nameOnly, withQueue} {
			t.Run(fmt.Sprint(kind, " with keys ", len(keys)), func(t *testing.T) {
				r := newRig(t)
				r.take("a", limit)
				r.fillMemory()
				r.expect(1, "extend", nameOnly, "a", lease+2*tick)
				r.holders(map[string]int64{"a": 11})
				r.expect(1, "release", keys, "a")
				r.equal("keys", len(r.server.Keys()), 0)
			})
		}
	}
	t.Run("one share of two", func(t *testing.T) {
		r := newRig(t)
		r.take("a", "2")
		r.take("b", "2")
		r.fillMemory()
		r.expect(1, "release", withQueue, "a")
		r.holders(map[string]int64{"b": 9})
	})
	t.Run("minimum hold", func(t *testing.T) {
		r := newRig(t)
		r.take("a", exclusive)
		r.fillMemory()
		r.expect(1, "release", nameOnly, "a", tick)
		r.holders(map[string]int64{"lualock:released a": 1})
	})
}

func TestResumeWorksWithMemoryFull(t *testing.T) {
	for kind, limit := range kinds {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			r.take("a", limit)
			r.fillMemory()
			r.expect(1, "resume", nameOnly, "b", tick, "a")
			r.holders(map[string]int64{"b": 1})
		})
	}
}

// A waiter may start on the message. If it still had its place, the lock could be handed to it twice.
func TestNoMessageGoesToAWaiterThatStillHasItsPlace(t *testing.T) {
	r := newRig(t)
	r.take("a", exclusive)
	r.wait("b", exclusive, place)
	r.expect(1, "release", nameOnly, "a")
	r.deny("hdel")
	if _, err := r.try("acquire", withQueue, "c", lease); err == nil {
		t.Fatal("the script ran to its end, so HDEL is not denied")
	}
	r.equal("queue", r.look().Queue, []string{"b"})
	r.equal("messages", len(r.messages()), 0)
}

func TestHandOffWorksWithMemoryFull(t *testing.T) {
	for holderKind, holderLimit := range kinds {
		for waiterKind, waiterLimit := range kinds {
			t.Run(holderKind+" to "+waiterKind, func(t *testing.T) {
				r := newRig(t)
				r.take("a", holderLimit)
				r.wait("first", exclusive, place)
				r.wait("b", waiterLimit, place)
				r.wait("last", exclusive, place)
				r.fillMemory()
				if holderLimit == "0" && waiterLimit == "0" {
					// A reader joins as soon as the writer ahead of it has left.
					r.expect(0, "release", withQueue, "first")
					r.holders(map[string]int64{"a": 9, "b": 3})
				}
				r.expect(0, "release", withQueue, "first")
				r.expect(1, "release", withQueue, "a")
				r.holders(map[string]int64{"b": 3})
				r.equal("messages", r.messages(), []string{"b=go"})
				r.take("b", waiterLimit)
				r.holders(map[string]int64{"b": 9})
			})
		}
	}
}

func TestExclusiveHoldsNeedNoTIME(t *testing.T) {
	r := newRig(t)
	unlimited := r.conn
	r.deny("time")
	limited := r.conn
	if _, err := r.try("acquire", withQueue, "reader", lease, "0"); err == nil {
		t.Fatal("a share was granted, so TIME is not denied")
	}
	r.equal("keys after the denied share", len(r.server.Keys()), 0)

	r.take("a", exclusive)
	r.wait("b", exclusive, place)
	r.conn = unlimited
	for _, reader := range []string{"c", "d", "e"} {
		r.wait(reader, "2", place)
	}
	r.conn = limited
	r.pass(2 * tick)
	r.expect(1, "extend", nameOnly, "a", lease)
	r.expect(1, "release", withQueue, "a")
	r.holders(map[string]int64{"b": 1})
	r.take("b", exclusive)
	r.expect(1, "release", withQueue, "b")
	r.holders(map[string]int64{"c": 1, "d": 1})
	r.equal("messages", r.messages(), []string{"b=go", "c=go", "d=go"})

	r.wait("f", exclusive, lease) // behind a full semaphore and its waiter
	r.wait("g", exclusive, lease)
	r.expect(0, "release", withQueue, "g")
	r.equal("queue", r.look().Queue, []string{"e", "f"})
	r.pass(2 * tick)
	r.take("f", exclusive)
	r.expect(1, "release", withQueue, "f", tick)
	r.holders(map[string]int64{"lualock:released f": 1})
}

func TestHandOffHappensWhenPublishIsDenied(t *testing.T) {
	for kind, limit := range kinds {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			r.deny("publish")
			r.take("a", exclusive)
			r.wait("b", limit, place)
			r.expect(1, "release", withQueue, "a")
			r.holders(map[string]int64{"b": 3})
			r.equal("keys", r.server.Keys(), nameOnly)
			r.equal("messages", len(r.messages()), 0)
		})
	}
}

// WAIT covers only a connection's own writes, so a repeat must write too.
func TestAcquireAndExtendWriteEvenWhenTheLeaseIsLongEnough(t *testing.T) {
	for kind, limit := range kinds {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			r.take("a", limit)
			for _, verb := range []string{"acquire", "extend"} {
				before := r.writes()
				r.expect(1, verb, nameOnly, "a", tick, limit)
				r.equal(verb+" wrote", r.writes() > before, true)
				r.holders(map[string]int64{"a": 9})
			}
		})
	}
}

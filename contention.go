package lualock

import (
	"hash/maphash"
	"sync/atomic"
)

// contention remembers which names were held when last asked for, so that the
// next acquire goes straight to the queue and saves a SET that would fail. It
// is small and forgets freely: a wrong guess costs only a little time.
type contention struct {
	hashes [256]atomic.Uint64
}

var contentionSeed = maphash.MakeSeed()

func (c *contention) slot(name string) (*atomic.Uint64, uint64) {
	hash := maphash.String(contentionSeed, name)
	return &c.hashes[hash%uint64(len(c.hashes))], hash
}

func (c *contention) likely(name string) bool {
	slot, hash := c.slot(name)
	return slot.Load() == hash
}

func (c *contention) record(name string, wasHeld bool) {
	if slot, hash := c.slot(name); wasHeld {
		slot.Store(hash)
	} else {
		slot.CompareAndSwap(hash, 0)
	}
}

package keyspace

import "hash/maphash"

// recent remembers at least the last recentKeys keys of one walk, and at most twice as many. SCAN can return a
// key twice when the server's hash table shrinks. It repeats only keys just behind the cursor, so there is no
// need to remember them all.
type recent struct {
	seed         maphash.Seed
	newer, older map[uint64]struct{}
	hasForgotten bool
}

const recentKeys = 100_000

func newRecent() *recent {
	return &recent{seed: maphash.MakeSeed(), newer: map[uint64]struct{}{}, older: map[uint64]struct{}{}}
}

// repeats records key, and reports whether it was there already.
func (r *recent) repeats(key string) bool {
	hash := maphash.String(r.seed, key)
	_, inNewer := r.newer[hash]
	if _, inOlder := r.older[hash]; inNewer || inOlder {
		return true
	}
	if len(r.newer) == recentKeys {
		r.hasForgotten = len(r.older) > 0
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	r.newer[hash] = struct{}{}
	return false
}

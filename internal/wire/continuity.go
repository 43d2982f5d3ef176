package wire

import "slices"

// A Cluster has no name, and the node at a known address may have joined another Cluster since we last asked it. If
// a client adopted that node's slot map, its locks would no longer exclude those of the clients that stayed. So we
// judge a new map by how much it has in common with the map that we have.

// continuity is how much of an older map a newer one keeps.
type continuity struct {
	slots int // still served by a node that served them before, as master or as replica
	peers int // nodes that both maps have, apart from the one that gave the newer map
}

// continuityOf compares the map that the node at from gave with an older one.
func continuityOf(newer, older *slotMap, from string) (c continuity) {
	for a, b := newer.ranges, older.ranges; len(a) > 0 && len(b) > 0; {
		shared := min(a[0].last, b[0].last) - max(a[0].first, b[0].first) + 1
		if shared > 0 && slices.ContainsFunc(a[0].nodes, b[0].isServedBy) {
			c.slots += shared
		}
		if a[0].last < b[0].last {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}

	known := map[string]bool{}
	for _, r := range older.ranges {
		for _, n := range r.nodes {
			known[n.id] = n.id != ""
		}
	}
	for _, r := range newer.ranges {
		for _, n := range r.nodes {
			if known[n.id] && n.addr != from {
				c.peers++
				delete(known, n.id)
			}
		}
	}
	return c
}

// isServedBy reports whether n is one of the range's nodes. A match of either the ID or the address is enough, so
// it also accepts a new node at an old address, and an old node at a new address.
func (r slotRange) isServedBy(n node) bool {
	return slices.ContainsFunc(r.nodes, func(own node) bool {
		return n.id != "" && n.id == own.id || n.addr != "" && n.addr == own.addr
	})
}

// isClear reports whether most slots of the older map are kept, so that no second answer is needed.
func (c continuity) isClear(older *slotMap) bool {
	assigned := 0
	for _, r := range older.ranges {
		assigned += r.last - r.first + 1
	}
	return 2*c.slots > assigned
}

// weight ranks the answers for which isClear is false. It is 0 for a map that has nothing in common with the older one.
func (c continuity) weight() int { return c.slots + c.peers }

package wire

import (
	"slices"
	"strings"
)

const slotCount = 16384

// slotOf hashes a key as Redis Cluster does: CRC-16/XMODEM of its hash tag, or
// of the whole key if it has none.
func slotOf(key string) int {
	if _, rest, opens := strings.Cut(key, "{"); opens {
		if tag, _, closes := strings.Cut(rest, "}"); closes && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for i := range len(key) {
		crc ^= uint16(key[i]) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
	}
	return int(crc % slotCount)
}

// slotMap is one node's view of the Cluster. Only owners changes once the map is in use.
type slotMap struct {
	ranges []slotRange // in order; none if the map was made from redirects

	// These have only the addresses that are known.
	owners   []string // by slot, or ""
	masters  []string
	replicas []string

	fallback      string // gets the calls for slots with no known owner, and will redirect them
	masterUnknown bool   // a master has no known address, and is missing from masters
	viaPipe       string // the address of the pipe on which the map came, if it came on one
}

type slotRange struct {
	first, last int
	nodes       []node // the master, then its replicas
}

// node is a member of a Cluster. Either field is "" if the reply did not give it.
type node struct{ addr, id string }

// newSlotMap indexes the ranges that the node at from gave.
func newSlotMap(ranges []slotRange, from string) *slotMap {
	slices.SortFunc(ranges, func(a, b slotRange) int { return a.first - b.first })
	m := &slotMap{ranges: ranges, owners: make([]string, slotCount), fallback: from}
	for _, r := range ranges {
		master := r.nodes[0].addr
		m.masters = append(m.masters, master)
		m.masterUnknown = m.masterUnknown || master == ""
		for slot := r.first; slot <= r.last; slot++ {
			m.owners[slot] = master
		}
		for _, replica := range r.nodes[1:] {
			m.replicas = append(m.replicas, replica.addr)
		}
	}
	m.masters, m.replicas = distinct(m.masters), distinct(m.replicas)
	if len(m.masters) > 0 {
		m.fallback = m.masters[0]
	}
	return m
}

// distinct returns a sorted copy with no repeats, and without "".
func distinct(texts []string) []string {
	texts = slices.Compact(slices.Sorted(slices.Values(texts)))
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// has reports whether the map lists a node at addr.
func (m *slotMap) has(addr string) bool {
	return slices.Contains(m.masters, addr) || slices.Contains(m.replicas, addr)
}

// isLone reports whether one node, with no replica, has all the slots that are assigned.
func (m *slotMap) isLone() bool {
	return !slices.ContainsFunc(m.ranges, func(r slotRange) bool { return len(r.nodes) > 1 || r.nodes[0] != m.ranges[0].nodes[0] })
}

// reachedAt returns the map of a lone node, with addr in place of the address that the node gave.
func (m *slotMap) reachedAt(addr string) *slotMap {
	var ranges []slotRange
	for _, r := range m.ranges {
		ranges = append(ranges, slotRange{r.first, r.last, []node{{addr, r.nodes[0].id}}})
	}
	reached := newSlotMap(ranges, addr)
	reached.viaPipe = m.viaPipe
	return reached
}

// idOf returns the ID of the node at addr, or "" if the map has none.
func (m *slotMap) idOf(addr string) string {
	for _, r := range m.ranges {
		if i := slices.IndexFunc(r.nodes, func(n node) bool { return n.addr == addr }); i >= 0 {
			return r.nodes[i].id
		}
	}
	return ""
}

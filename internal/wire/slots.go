package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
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

// unknownHost stands for a node that lacks the kind of address that clients are to use.
const unknownHost = "?"

var errUnknownNode = errors.New(`a Cluster node has no known address ("?"): check its cluster-announce-hostname`)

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

// parseSlots reads the reply to CLUSTER SLOTS of the node at from.
func parseSlots(reply any, from string) (*slotMap, error) {
	malformed := fmt.Errorf("%s gave a malformed reply to CLUSTER SLOTS", from)
	entries, err := redis.Values(reply, nil)
	if err != nil {
		return nil, malformed
	}
	if len(entries) == 0 {
		return nil, errNoSlots
	}
	ranges := make([]slotRange, len(entries))
	for i, entry := range entries {
		r := &ranges[i]
		fields, _ := entry.([]any)
		nodes, err := redis.Scan(fields, &r.first, &r.last)
		if err != nil || r.first < 0 || r.last >= slotCount || len(nodes) == 0 {
			return nil, malformed
		}
		for _, entry := range nodes {
			n, err := parseNode(entry, from)
			if err != nil {
				return nil, malformed
			}
			r.nodes = append(r.nodes, n)
		}
	}
	return newSlotMap(ranges, from), nil
}

// parseNode reads a host and a port. An ID may follow, and then a map of the node's other addresses.
func parseNode(entry any, from string) (n node, err error) {
	var host string
	var port int
	fields, _ := entry.([]any)
	rest, err := redis.Scan(fields, &host, &port)
	if err != nil {
		return node{}, err
	}
	if len(rest) > 0 {
		n.id, _ = redis.String(rest[0], nil)
	}
	if host == unknownHost && len(rest) > 1 {
		others, _ := redis.StringMap(rest[1], nil)
		host = cmp.Or(others["ip"], unknownHost)
	}
	if host != unknownHost {
		n.addr = nodeAddr(host, strconv.Itoa(port), from)
	}
	return n, nil
}

// parseRedirect reads "MOVED 3999 host:port" or the same with ASK. An IPv6 host has no brackets there.
func parseRedirect(redirect error, from string) (slot int, addr string, err error) {
	var code string
	_, err = fmt.Sscan(redirect.Error(), &code, &slot, &addr)
	colon := strings.LastIndexByte(addr, ':')
	if err != nil || colon < 0 || slot < 0 || slot >= slotCount {
		return 0, "", fmt.Errorf("%s gave a malformed redirect: %w", from, redirect)
	}
	if addr[:colon] == unknownHost {
		return 0, "", errUnknownNode
	}
	return slot, nodeAddr(addr[:colon], addr[colon+1:], from), nil
}

// nodeAddr joins a host and a port that the node at from gave. An empty host means the host of from.
func nodeAddr(host, port, from string) string {
	if host == "" {
		host, _, _ = net.SplitHostPort(from)
	}
	return net.JoinHostPort(host, port)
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

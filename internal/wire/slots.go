package wire

import (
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

// slotMap is one node's view of the Cluster.
type slotMap struct {
	owners   []string // by slot; "" if unknown
	masters  []string
	replicas []string
}

// parseSlots reads the reply to CLUSTER SLOTS of the node at from.
func parseSlots(reply any, from string) (*slotMap, error) {
	malformed := fmt.Errorf("%s gave a malformed reply to CLUSTER SLOTS", from)
	ranges, err := redis.Values(reply, nil)
	if err != nil {
		return nil, malformed
	}
	m := &slotMap{owners: make([]string, slotCount)}
	for _, entry := range ranges {
		var first, last int
		fields, _ := entry.([]any)
		nodes, err := redis.Scan(fields, &first, &last)
		if err != nil || first < 0 || last >= slotCount {
			return nil, malformed
		}
		for i, node := range nodes {
			var host string
			var port int
			fields, _ := node.([]any)
			if _, err := redis.Scan(fields, &host, &port); err != nil {
				return nil, malformed
			}
			addr := nodeAddr(host, strconv.Itoa(port), from)
			if i > 0 {
				m.replicas = append(m.replicas, addr)
				continue
			}
			m.masters = append(m.masters, addr)
			for slot := first; slot <= last; slot++ {
				m.owners[slot] = addr
			}
		}
	}
	m.masters = slices.Compact(slices.Sorted(slices.Values(m.masters)))
	m.replicas = slices.Compact(slices.Sorted(slices.Values(m.replicas)))
	return m, nil
}

// parseRedirect reads "MOVED 3999 host:port" or the same with ASK. An IPv6 host has no brackets there.
func parseRedirect(redirect error, from string) (slot int, addr string, err error) {
	var code string
	_, err = fmt.Sscan(redirect.Error(), &code, &slot, &addr)
	colon := strings.LastIndexByte(addr, ':')
	if err != nil || colon < 0 || slot < 0 || slot >= slotCount {
		return 0, "", fmt.Errorf("%s gave a malformed redirect: %w", from, redirect)
	}
	return slot, nodeAddr(addr[:colon], addr[colon+1:], from), nil
}

// A node that leaves out a host means the one that it was itself reached at.
func nodeAddr(host, port, from string) string {
	if host == "" {
		host, _, _ = net.SplitHostPort(from)
	}
	return net.JoinHostPort(host, port)
}

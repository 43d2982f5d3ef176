package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// unknownHost stands for a node that lacks the kind of address that clients are to use.
const unknownHost = "?"

var errUnknownNode = errors.New(`a Cluster node has no known address ("?"): check its cluster-announce-hostname`)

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

package wire

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Layout says which servers have the keys.
type Layout struct {
	// Masters are addresses for Request.Node.
	Masters []string
	// Stamp is the same in two Layouts only if each key has the same master in both.
	Stamp string
}

// Layout asks a Cluster's masters afresh, because the Router's own map can be seconds old.
// It cannot see a slot that is still migrating: that belongs to its old master until the end.
func (r *Router) Layout(ctx context.Context) (Layout, error) {
	toAsk, err := r.masters(ctx)
	if c, mayBeCluster := r.topology.(*cluster); err != nil || !mayBeCluster || !c.hasManyNodes() {
		return Layout{Masters: toAsk, Stamp: strings.Join(toAsk, " ")}, err
	}
	var masters, claims []string
	for i := 0; i < len(toAsk); i++ {
		slots, err := r.askSlots(ctx, toAsk[i])
		if err != nil {
			return Layout{}, err
		}
		toAsk = append(slices.Clip(toAsk), slices.DeleteFunc(slices.Clone(slots.masters), func(addr string) bool {
			return slices.Contains(toAsk, addr)
		})...)
		// A node is the first to know what it serves itself, so only that part of its answer counts.
		for _, served := range slots.ranges {
			if master := served.nodes[0]; master.addr == toAsk[i] {
				masters, claims = append(masters, master.addr), append(claims, fmt.Sprint(served.first, served.last, master))
			}
		}
	}
	return Layout{Masters: distinct(masters), Stamp: strings.Join(distinct(claims), " ")}, nil
}

func (c *cluster) hasManyNodes() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.manyNodes
}

func (r *Router) askSlots(ctx context.Context, addr string) (*slotMap, error) {
	response, _ := r.DoUntil(ctx, nil, &Request{Node: addr, Command: "CLUSTER", Args: []any{"SLOTS"}})
	if response.Err != nil {
		return nil, fmt.Errorf("ask %s for its slots: %w", addr, response.Err)
	}
	slots, err := parseSlots(response.Reply, addr)
	if err == nil && slots.masterUnknown {
		err = errUnknownNode
	}
	return slots, err
}

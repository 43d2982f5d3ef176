package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Layout says which servers have the keys.
type Layout struct {
	// Masters are addresses for Request.Node.
	Masters []string
	// Stamp is the same in two Layouts only if each key has the same master in both.
	Stamp string
}

var errStaleMap = errors.New("the Cluster's nodes disagree on who the masters are")

// Layout finds the masters, and waits for that for about the timeout at most. It does not show that a slot is
// migrating: such a slot belongs to its old master until the migration ends.
func (r *Router) Layout(ctx context.Context) (Layout, error) {
	deadline := time.Now().Add(r.cfg.Timeout)
	for attempt := 0; ; attempt++ {
		layout, err := r.tryLayout(ctx)
		switch {
		case err == nil, isPermanent(err):
			return layout, err
		case time.Now().After(deadline) && ctx.Err() == nil:
			return Layout{}, unavailable(err)
		case !sleep(ctx, Backoff(attempt, r.cfg.Timeout)):
			return Layout{}, ctx.Err()
		}
	}
}

func (r *Router) tryLayout(ctx context.Context) (Layout, error) {
	addrs, err := r.topology.masters()
	c, mayBeCluster := r.topology.(*cluster)
	var known *slotMap
	if mayBeCluster {
		known = c.sharedMap()
	}
	if err != nil || known == nil {
		return Layout{Masters: addrs, Stamp: strings.Join(addrs, " ")}, err
	}
	layout, err := r.confirm(ctx, known)
	if err != nil {
		c.refresh(0)
	}
	return layout, err
}

// sharedMap returns nil unless the keys are known to be shared among the nodes of a Cluster.
func (c *cluster) sharedMap() *slotMap {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if !c.manyNodes || !c.complete {
		return nil
	}
	return c.slots
}

// confirm checks the known map by asking each master, because the Router's map can be seconds old. It compares nodes by ID and
// not by address. A node that has restarted at another IP address still reports its old address for itself.
func (r *Router) confirm(ctx context.Context, known *slotMap) (Layout, error) {
	owner := func(served slotRange) string { return cmp.Or(served.nodes[0].id, served.nodes[0].addr) }
	isKnown := map[string]bool{}
	for _, served := range known.ranges {
		isKnown[owner(served)] = true
	}
	var assignments []string
	for _, addr := range known.masters {
		view, err := r.askSlots(ctx, addr)
		if err != nil {
			return Layout{}, err
		}
		// Our map is stale if this view has a master that we do not know, or more masters than we have. The second happens when
		// a node's old address now belongs to another master, so that our map has one address for both.
		if slices.ContainsFunc(view.ranges, func(s slotRange) bool { return !isKnown[owner(s)] }) || len(view.masters) > len(known.masters) {
			return Layout{}, errStaleMap
		}
		for _, served := range view.ranges {
			assignments = append(assignments, fmt.Sprint(served.first, served.last, owner(served)))
		}
	}
	return Layout{Masters: known.masters, Stamp: strings.Join(distinct(assignments), " ")}, nil
}

func (r *Router) askSlots(ctx context.Context, addr string) (*slotMap, error) {
	response, _ := r.DoUntil(ctx, nil, &Request{Node: addr, Command: "CLUSTER", Args: []any{"SLOTS"}, Once: true})
	if response.Err != nil {
		return nil, fmt.Errorf("ask %s for its slots: %w", addr, response.Err)
	}
	return parseSlots(response.Reply, addr)
}

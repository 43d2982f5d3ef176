package wire

import (
	"cmp"
	"sync"
	"time"
)

// faultLifetime is how long calls fail with the error of a failed survey. After that they wait for a new survey.
const faultLifetime = 500 * time.Millisecond

// cluster is the topology of a redis:// URL, which does not say whether it names one server or a Cluster. To find
// out, we send CLUSTER SLOTS ahead of the first call. Waiting for a MOVED would not be enough: a client whose keys
// are all on the first node would never get one, and would know no other node when that one fails.
//
// This file answers from what is known. refresh.go keeps that up to date with surveys, each of which asks the nodes
// for the slot map.
type cluster struct {
	router  *Router
	seeds   []string // the URL's hosts
	watch   sync.Once
	noSlots Alarm // raised while no node gives the slots

	mu         sync.RWMutex // guards the rest
	slots      *slotMap     // nil unless the servers are known to be a Cluster
	complete   bool         // slots came from CLUSTER SLOTS, and not just from redirects
	manyNodes  bool         // an answer or a redirect has shown a second node
	standalone bool
	departed   map[string]string // the seeds that were nodes of the Cluster and have left it, with the IDs they had

	fault         error // why the last survey failed
	faultAt       time.Time
	failingSince  time.Time // zero unless the last survey failed
	notAliveSince time.Time // zero if the last survey found the Cluster still there
	hangUps       int
	refreshing    bool
	refreshUntil  time.Time
}

func newCluster(r *Router) *cluster {
	return &cluster{router: r, seeds: r.cfg.Addrs, standalone: r.cfg.Fixed, departed: map[string]string{}}
}

func (c *cluster) locate(key string) (string, error) {
	c.mu.RLock()
	addr, standalone, fault := "", c.standalone, c.recentFault()
	if c.slots != nil {
		addr = cmp.Or(c.slots.owners[slotOf(key)], c.slots.fallback)
	}
	c.mu.RUnlock()
	switch {
	case addr != "":
		return addr, nil
	case standalone:
		return c.seeds[0], nil
	}
	c.refresh(0)
	switch {
	case len(c.seeds) == 1:
		return c.seeds[0], nil
	case fault != nil:
		return "", fault
	default:
		// We must not just pick a seed. If the seeds were independent servers, two clients could take the same lock
		// on different ones.
		return "", errLocating
	}
}

func (c *cluster) masters() ([]string, error) {
	c.mu.RLock()
	slots, complete, standalone, fault := c.slots, c.complete, c.standalone, c.recentFault()
	c.mu.RUnlock()
	switch {
	case complete && slots.masterUnknown:
		return nil, errUnknownNode // a scan of only the other masters would look complete
	case complete:
		return slots.masters, nil
	case standalone:
		return c.seeds[:1], nil
	}
	c.refresh(0)
	return nil, cmp.Or(fault, errLocating)
}

func (c *cluster) isOneServer() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.standalone
}

func (c *cluster) recentFault() error {
	if c.fault == nil || time.Since(c.faultAt) > faultLifetime {
		return nil
	}
	return c.fault
}

func (c *cluster) moved(slot int, addr string) {
	c.mu.Lock()
	if c.slots == nil {
		c.slots, c.standalone = &slotMap{owners: make([]string, slotCount), masters: c.seeds, fallback: c.seeds[0]}, false
		c.startWatching()
	}
	c.slots.owners[slot], c.manyNodes = addr, true
	c.mu.Unlock()
	c.refresh(refreshInterval)
}

func (c *cluster) suspect() {
	c.mu.Lock()
	if c.slots != nil && !c.complete {
		clear(c.slots.owners) // the map came from redirects, so go back to the seed and get new ones
	}
	c.mu.Unlock()
	// A failover takes a while, and a call that is stuck on the dead node reports no further fault. So the surveys
	// continue for a whole command timeout.
	c.refresh(c.router.cfg.Timeout)
}

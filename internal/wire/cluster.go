package wire

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	refreshInterval = 200 * time.Millisecond // also how long one node is given before the next is asked too
	faultLifetime   = 500 * time.Millisecond // after which a call waits for a new survey
	maxHangUps      = 3                      // some proxies hang up on a command that they do not know
)

// cluster is the topology of a redis:// URL, which does not say whether it
// names one server or a Cluster. CLUSTER SLOTS goes ahead of the first call to
// find out: waiting for a MOVED would leave a client whose keys are all on the
// first node with nowhere to go when that node fails.
type cluster struct {
	router *Router
	seeds  []string

	mu           sync.RWMutex // guards the rest
	slots        *slotMap     // nil unless the servers are known to be a Cluster
	complete     bool         // slots came from CLUSTER SLOTS, and not just from redirects
	standalone   bool
	fault        error // why the last refresh failed
	faultAt      time.Time
	hangUps      int
	refreshing   bool
	refreshUntil time.Time
}

func newCluster(r *Router) *cluster {
	return &cluster{router: r, seeds: r.cfg.Addrs, standalone: r.cfg.Fixed}
}

func (c *cluster) locate(key string) (string, error) {
	c.mu.RLock()
	addr, standalone, fault := "", c.standalone, c.recentFault()
	if c.slots != nil {
		addr = c.slots.owners[slotOf(key)]
		if addr == "" {
			addr = c.slots.masters[0] // which will redirect
		}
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
		// Were these independent servers, two clients could each lock on a different one.
		return "", errLocating
	}
}

func (c *cluster) masters() ([]string, error) {
	c.mu.RLock()
	slots, complete, standalone, fault := c.slots, c.complete, c.standalone, c.recentFault()
	c.mu.RUnlock()
	switch {
	case complete:
		return slots.masters, nil
	case standalone:
		return c.seeds, nil
	}
	c.refresh(0)
	if fault != nil {
		return nil, fault
	}
	return nil, errLocating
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
		c.slots, c.standalone = &slotMap{owners: make([]string, slotCount), masters: c.seeds}, false
	}
	c.slots.owners[slot] = addr
	c.mu.Unlock()
	c.refresh(refreshInterval)
}

func (c *cluster) suspect() {
	c.mu.Lock()
	if c.slots != nil && !c.complete {
		clear(c.slots.owners) // with only redirects to go by, have the seed redirect afresh
	}
	c.mu.Unlock()
	// A failover takes a while, and a call that is stuck on the dead node reports nothing meanwhile.
	c.refresh(c.router.cfg.Timeout)
}

// refresh reads the slots in the background, and again and again for the given time.
func (c *cluster) refresh(keepOn time.Duration) {
	c.mu.Lock()
	if until := time.Now().Add(keepOn); until.After(c.refreshUntil) {
		c.refreshUntil = until
	}
	if c.refreshing || c.standalone {
		c.mu.Unlock()
		return
	}
	c.refreshing = true
	c.mu.Unlock()

	survey := c.newSurvey() // its first question goes out before the call that prompted it
	c.router.background(func() {
		for {
			slots, err := survey.await()
			c.adopt(slots, err, c.hungUp(err))
			if !sleep(c.router.ctx, refreshInterval) || !c.keepRefreshing() {
				return
			}
			survey = c.newSurvey()
		}
	})
}

func (c *cluster) keepRefreshing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refreshing = !c.standalone && time.Since(c.refreshUntil) < refreshInterval
	return c.refreshing
}

// hungUp reports whether the only seed closed the connection on CLUSTER SLOTS
// although it is up, as some proxies do.
func (c *cluster) hungUp(err error) bool {
	if err == nil || len(c.seeds) > 1 || Code(err) != "" || errors.Is(err, errNoSlots) ||
		errors.Is(err, errTimeout) || errors.As(err, new(*dialError)) {
		return false
	}
	ping := c.router.Do(&Request{Node: c.seeds[0], Command: "PING", FailFast: true})
	return ping.Err == nil || replyCode(ping.Err) == "NOPERM"
}

// adopt takes in the result of a survey, and retires the servers that are masters no longer.
func (c *cluster) adopt(slots *slotMap, err error, hungUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault, c.faultAt = err, time.Now()
	if hungUp {
		c.hangUps++
	}
	if c.slots == nil && len(c.seeds) == 1 && c.looksStandalone(slots, err) {
		c.standalone = true
		return
	}
	if err != nil {
		if replyCode(err) == "ERR" {
			c.fault = fmt.Errorf("%w: a URL with several hosts must name nodes of one Cluster: %w", errors.ErrUnsupported, err)
		}
		return
	}
	former := c.seeds
	if c.slots != nil {
		former = c.slots.masters
	}
	c.slots, c.complete = slots, true
	for _, addr := range former {
		if !slices.Contains(slots.masters, addr) {
			c.router.retire(addr)
		}
	}
}

// looksStandalone may be wrong, in which case a MOVED will say so.
func (c *cluster) looksStandalone(slots *slotMap, err error) bool {
	if err == nil {
		// There is nothing to learn of a lone node, and the address that it gives may bypass a proxy.
		return len(slots.masters)+len(slots.replicas) == 1
	}
	code := replyCode(err)
	return code == "ERR" || code == "NOPERM" || c.hangUps >= maxHangUps
}

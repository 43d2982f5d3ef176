package wire

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// refreshInterval is the pause between surveys while calls fail. It is also how long a survey waits for one
	// node before it asks the next one too.
	refreshInterval = 200 * time.Millisecond
	// routineInterval is the longest pause between surveys while nothing fails. We need such surveys because some
	// changes make no call fail. For example, a node that was removed from the Cluster keeps our subscription open,
	// but never publishes on it.
	routineInterval = 10 * time.Second
	// noSlotsWarnAfter is how long every survey must fail before we warn.
	noSlotsWarnAfter = 5 * time.Second
	// goneAfter is how long most masters must be unreachable before we assume that their Cluster is gone. We then
	// follow the URL to whatever it leads to, as a new client would.
	goneAfter  = time.Minute
	maxHangUps = 3 // some proxies hang up on a command that they do not know
)

// startWatching begins the routine surveys, which last until the Router closes.
func (c *cluster) startWatching() {
	c.watch.Do(func() {
		c.router.background(func() {
			// The jitter keeps clients that started together from asking together.
			for sleep(c.router.ctx, routineInterval-rand.N(routineInterval/10)) {
				c.routineSurvey()
			}
		})
	})
}

func (c *cluster) routineSurvey() {
	c.mu.RLock()
	// If the ACL forbids CLUSTER SLOTS, asking again would only add entries to the server's ACL LOG.
	ask := c.slots != nil && (c.complete || replyCode(c.fault) != "NOPERM")
	if c.slots != nil {
		owners := slices.Compact(slices.Clone(c.slots.owners))
		c.router.retireStrays(distinct(slices.Concat(owners, c.slots.masters, []string{c.slots.fallback}))...)
	}
	c.mu.RUnlock()
	if ask {
		c.refresh(0)
	}
}

// refresh starts a survey in the background, unless one is running. Further surveys follow until keepOn has passed.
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
			hungUp := c.hungUp(err)
			if c.router.ctx.Err() != nil {
				return
			}
			c.noteAlive(survey.alive)
			c.conclude(slots, err, hungUp)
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

// newSurvey asks the masters in a random order, then the replicas, and then the seeds.
func (c *cluster) newSurvey() *survey {
	var sources []source
	var known *slotMap
	c.mu.RLock()
	if c.complete {
		known = c.slots
		for _, i := range rand.Perm(len(known.masters)) {
			sources = append(sources, source{addr: known.masters[i]})
		}
		for _, addr := range known.replicas {
			sources = append(sources, source{addr: addr, ownConnection: true})
		}
	}
	for _, addr := range c.seeds {
		// A seed may be a host name that now leads to a whole new Cluster, so its answer can decide. But if we saw
		// the seed leave our Cluster, we must not follow it just because the other nodes are unreachable.
		formerID, left := c.departed[addr]
		sources = append(sources, source{addr: addr, ownConnection: c.complete || c.hangUps > 0, decides: !left, inURL: true, formerID: formerID})
	}
	doubtful, presumedGone := !c.notAliveSince.IsZero(), c.isGone()
	c.mu.RUnlock()
	s := startSurvey(c.router, known, sources)
	s.doubtful, s.presumedGone = doubtful, presumedGone
	return s
}

func (c *cluster) noteAlive(alive bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if alive {
		c.notAliveSince = time.Time{}
	} else if c.notAliveSince.IsZero() {
		c.notAliveSince = time.Now()
	}
}

// isGone reports whether no survey has found the Cluster alive for goneAfter. c.mu must be held.
func (c *cluster) isGone() bool {
	return !c.notAliveSince.IsZero() && time.Since(c.notAliveSince) > goneAfter
}

// hungUp reports whether the only seed closed the connection on CLUSTER SLOTS, as some proxies do.
func (c *cluster) hungUp(err error) bool {
	c.mu.RLock()
	mayBeProxy, first := c.slots == nil && len(c.seeds) == 1, c.hangUps == 0
	c.mu.RUnlock()
	if err == nil || !mayBeProxy || Code(err) != "" || errors.Is(err, errNoSlots) ||
		errors.Is(err, errTimeout) || errors.Is(err, errSilent) || errors.As(err, new(*dialError)) {
		return false
	}
	if first {
		return true // the first hang-up only makes later surveys use their own connection
	}
	// A server that is down behind a load balancer also hangs up, but it does so on every command.
	ping := c.router.Do(&Request{Node: c.seeds[0], Command: "PING", Lane: Urgent, FailFast: true})
	return ping.Err == nil || replyCode(ping.Err) == "NOPERM"
}

// conclude updates the topology with the result of a survey.
func (c *cluster) conclude(slots *slotMap, err error, hungUp bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault, c.faultAt = err, time.Now()
	if hungUp {
		c.hangUps++
	}
	oneServer, code := len(c.seeds) == 1 && !c.manyNodes, replyCode(err)
	switch {
	case err == nil && oneServer && slots.isLone():
		c.adopt(slots.reachedAt(c.seeds[0])) // the address that it gives may bypass a proxy
	case err == nil:
		c.adopt(slots)
		c.manyNodes = true
	case oneServer && (code == "ERR" || code == "NOPERM" || hungUp && c.hangUps >= maxHangUps):
		// We take it for a single server. If it is a Cluster node after all, a MOVED will correct that.
		c.slots, c.complete, c.standalone = nil, false, true
	case code == "ERR" && len(c.seeds) == 1 && c.isGone():
		// One server has taken the Cluster's place.
		c.slots, c.complete, c.standalone, c.manyNodes, oneServer = nil, false, true, false, true
		c.router.retireStrays()
	case code == "ERR" && len(c.seeds) > 1:
		c.fault = fmt.Errorf("%w: a URL with several hosts must name nodes of one Cluster: %w",
			errors.ErrUnsupported, c.router.withSentinelHint(err))
	}

	switch {
	case err == nil, oneServer, code == "NOPERM" && !c.complete:
		// None of these needs a warning. A single server has no slots to find. If the ACL forbids CLUSTER SLOTS,
		// redirects still lead calls to the right nodes.
		c.failingSince = time.Time{}
		c.noSlots.Clear(c.router.cfg.Log, "a node gives the Cluster's slots again")
	case c.failingSince.IsZero():
		c.failingSince = c.faultAt
	case c.faultAt.Sub(c.failingSince) >= noSlotsWarnAfter:
		c.noSlots.Raise(c.router.cfg.Log, "no node gives the Cluster's slots, so the client cannot tell where its masters are", c.fault)
	}
}

// adopt changes to a new map, and retires the servers that are no longer masters. c.mu must be held.
func (c *cluster) adopt(slots *slotMap) {
	former := c.slots
	if former == nil {
		former = &slotMap{masters: c.seeds}
	}
	for _, addr := range former.masters {
		// If another node has taken over a host name, our connection may still lead to the old one.
		replaced := c.complete && addr != slots.viaPipe && former.idOf(addr) != slots.idOf(addr)
		if replaced || !slices.Contains(slots.masters, addr) {
			c.router.retire(addr)
		}
	}
	for _, addr := range c.seeds {
		if slots.has(addr) {
			delete(c.departed, addr)
		} else if c.complete && c.manyNodes && former.has(addr) {
			c.departed[addr] = former.idOf(addr)
		}
	}
	c.slots, c.complete = slots, true
	c.startWatching()
}

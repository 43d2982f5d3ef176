package wire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sentinelHeartbeat = 2 * time.Second
	// secondOpinionWait is how long we wait for other Sentinels after the first one has answered, in case its
	// answer is out of date.
	secondOpinionWait = 250 * time.Millisecond
	// viewLifetime is how long we keep a master that no Sentinel names any more, when a live majority names another
	// master with a lower epoch. A lower epoch is usually out of date. But Sentinels that were set up anew count
	// from 0 again, so in the end we must follow them.
	viewLifetime = 30 * time.Second
	// settlingTime is how long a Sentinel must name the same master before it counts in that majority. A Sentinel
	// that has just restarted repeats what it knew before, until the others correct it.
	settlingTime = 10 * time.Second
	// unconfirmedBeats is the number of heartbeats after which we warn, if no Sentinel has named our master in any of them.
	unconfirmedBeats = 5
)

// report is a Sentinel's answer to the question of who the master is.
type report struct {
	master  string
	epoch   uint64
	noEpoch bool // Redis Enterprise speaks Sentinel's protocol, and has no epochs
}

// view is the latest report of one Sentinel, and when it came.
type view struct {
	report
	heard time.Time
	since time.Time // it has named this master from then on, without a break
}

// isLive reports whether the view is recent enough to count. A working Sentinel answers at every heartbeat. One
// that is dead or cut off from us may have changed its view since, so its old view has no vote.
func (v view) isLive(now time.Time) bool { return now.Sub(v.heard) < 2*sentinelHeartbeat }

func (v view) isSettled() bool { return v.heard.Sub(v.since) >= settlingTime }

func (v view) names(master string, now time.Time) bool { return v.master == master && v.isLive(now) }

// sentinels is the topology of a master that Sentinels watch. It listens to all of them, since any one may be dead or cut off.
// It follows the report with the highest epoch, which is the number that Sentinels raise at each failover.
//
// This file decides which master to use. sentinel_members.go keeps the list of Sentinels, and sentinel_follow.go
// talks to each one.
type sentinels struct {
	router      *Router
	watch       sync.Once
	unconfirmed Alarm
	seeds       []*member     // the URL's Sentinels, which are never forgotten
	departures  atomic.Uint64 // how often a Sentinel has stopped answering

	mu        sync.RWMutex // guards the rest, and the members
	learnt    []*member
	master    string
	epoch     uint64
	confirmed time.Time
	trustAt   time.Time // master is not used before this time; zero once every seed has been asked
}

func newSentinels(r *Router) *sentinels {
	s := &sentinels{router: r}
	for _, addr := range r.cfg.Addrs {
		if memberAt(s.seeds, addr) == nil {
			s.seeds = append(s.seeds, &member{addr: addr, isSeed: true, ctx: r.ctx})
		}
	}
	return s
}

func (s *sentinels) locate(string) (string, error) {
	s.watch.Do(func() {
		for _, m := range s.seeds {
			m.vouched = time.Now()
		}
		for _, m := range s.seeds {
			s.router.background(func() { s.follow(m) })
		}
		s.router.background(s.supervise)
	})
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.master != "" && (s.trustAt.IsZero() || time.Now().After(s.trustAt)) {
		return s.master, nil
	}
	if slices.ContainsFunc(s.seeds, func(m *member) bool { return m.fault == nil }) {
		return "", errLocating
	}
	return "", s.fault()
}

// fault returns why a Sentinel of the URL failed, if any did. It prefers a permanent fault.
func (s *sentinels) fault() (fault error) {
	for _, m := range s.seeds {
		if m.fault != nil && (fault == nil || !isPermanent(fault)) {
			fault = m.fault
		}
	}
	return fault
}

func (s *sentinels) masters() ([]string, error) {
	addr, err := s.locate("")
	if err != nil {
		return nil, err
	}
	return []string{addr}, nil
}

// moved and suspect do nothing. The Sentinels announce every change, so a server's reply or failure adds no information.
func (s *sentinels) moved(int, string) {}
func (s *sentinels) suspect()          {}

func (s *sentinels) isOneServer() bool { return true }

// heard records a Sentinel's report, and changes the master if the report is reason enough.
func (s *sentinels) heard(m *member, r report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.ctx.Err() != nil {
		return // it was forgotten while its answer was on the way
	}
	now, former := time.Now(), s.master
	since := now
	if last := m.view; last.master == r.master && last.isLive(now) {
		since = last.since
	}
	m.view = view{report: r, heard: now, since: since}
	believe := func() { s.master, s.epoch, s.confirmed = r.master, r.epoch, now }
	switch {
	case former == "":
		s.trustAt = now.Add(secondOpinionWait)
		believe()
	case r.epoch > s.epoch:
		believe()
	case r.master == former && r.epoch == s.epoch:
		// The URL may now lead to another group of Sentinels, whose master new clients use. In that case a learnt
		// Sentinel of the old group must not keep confirming the old master, or we would never follow them.
		if m.isSeed || !s.seedsHaveMoved(nil) {
			believe()
		}
	case r.noEpoch && s.epoch == 0 && s.hasMajority(func(v view) bool { return v.noEpoch && v.names(r.master, now) }):
		// With no epochs, a change of the majority is the only sign of a failover.
		believe()
	case now.Sub(s.confirmed) > viewLifetime && s.hasMajority(func(v view) bool { return v.names(r.master, now) && v.isSettled() }):
		believe()
		// Forget the Sentinels of the earlier setup. They have a higher epoch, and would lead us back to the old
		// master if they returned.
		s.forget(func(other *member) bool { return !other.view.names(r.master, now) })
	}
	if r.master == s.master {
		m.vouched, m.outsider = now, false
	}
	s.record(m, nil)
	if former != "" && former != s.master {
		s.router.retire(former)
	}
}

func (s *sentinels) failed(m *member, err error) error {
	if Code(err) == "NOAUTH" {
		err = fmt.Errorf("%w (a Sentinel's login goes in the URL's sentinel_username and sentinel_password)", err)
	}
	err = fmt.Errorf("ask the Sentinel %s for the master %q: %w", m.addr, s.router.cfg.Service, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.view != (view{}) {
		s.departures.Add(1)
	}
	m.view = view{}
	s.record(m, err)
	return err
}

func (s *sentinels) record(m *member, fault error) {
	m.asked, m.fault = true, fault
	if s.master != "" && !slices.ContainsFunc(s.seeds, func(m *member) bool { return !m.asked }) {
		s.trustAt = time.Time{}
	}
}

// supervise warns while no Sentinel names our master. Calls still succeed meanwhile, so nothing else would show the
// problem. It counts heartbeats and not time, so that a pause of the process causes no warning.
func (s *sentinels) supervise() {
	log := s.router.cfg.Log
	for missed := 0; sleep(s.router.ctx, sentinelHeartbeat); {
		s.mu.RLock()
		doubt := s.doubt(time.Now())
		s.router.retireStrays(s.master)
		s.mu.RUnlock()
		if doubt == nil {
			missed = 0
			s.unconfirmed.Clear(log, "a Sentinel confirms the master again")
		} else if missed++; missed >= unconfirmedBeats {
			s.unconfirmed.Raise(log, "no Sentinel confirms the master, so the client could miss a failover", doubt)
		}
	}
}

// doubt returns nil if a live Sentinel names our master, and otherwise why none does.
func (s *sentinels) doubt(now time.Time) (doubt error) {
	for _, m := range s.members() {
		if m.view.names(s.master, now) {
			return nil
		}
		if m.view.isLive(now) {
			doubt = fmt.Errorf("the Sentinel %s names %s, but has neither a higher epoch nor a majority against %s", m.addr, m.view.master, s.master)
		}
	}
	return cmp.Or(doubt, s.fault(), errors.New("no Sentinel answers"))
}

package wire

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// forgetAfter is how long a Sentinel stays in our group after it last named our master or was listed as healthy. We
// need our own limit because Sentinels list a dead peer forever.
const forgetAfter = time.Minute

// member is an address at which we expect a Sentinel. It is a seed if the URL names it,
// and otherwise we learnt it from another Sentinel. One Sentinel can be two members, such as
// a host name and an IP address, so anything that counts Sentinels goes by their IDs.
type member struct {
	addr   string
	isSeed bool
	ctx    context.Context    // ends when the member is forgotten
	cancel context.CancelFunc // nil for a seed

	// sentinels.mu guards the rest.
	id       string // the ID that the Sentinel gave for itself, or else listedAs; "" if unknown
	listedAs string // the ID that another Sentinel gave for this address
	view     view
	asked    bool
	outsider bool      // its roster had nothing in common with our group, and it has not named our master since
	fault    error     // of the latest question
	vouched  time.Time // when it last named our master, or one that did listed it as healthy
	gone     bool      // for a seed: nobody had vouched for it for forgetAfter, at the latest roster
}

// roster is what one Sentinel says of its group.
type roster struct {
	id    string // its own; "" if it does not tell, as before Redis 6.2
	peers []peer
}

type peer struct {
	addr, id string
	down     bool
}

func (s *sentinels) members() []*member { return slices.Concat(s.seeds, s.learnt) }

func memberAt(members []*member, addr string) *member {
	if i := slices.IndexFunc(members, func(m *member) bool { return m.addr == addr }); i >= 0 {
		return members[i]
	}
	return nil
}

// hasMajority reports whether the views that agree are a majority, either of the URL's Sentinels or of the group as
// we last knew it. The first case lets us follow a whole new group that has taken over the URL's host names. The
// second lets us follow our group after the URL's Sentinels have gone.
func (s *sentinels) hasMajority(agrees func(view) bool) bool {
	seedVotes, seeds := tally(s.seeds, agrees)
	// A seed with no ID is left out, since it could be one of the others under another address.
	groupVotes, group := tally(slices.DeleteFunc(s.members(), func(m *member) bool { return m.gone || m.id == "" }), agrees)
	// The group counts as at least as large as the URL's list. Otherwise its last few Sentinels would become a
	// majority just because the rest were forgotten.
	return 2*seedVotes > seeds || 2*groupVotes > max(group, seeds)
}

// seedsHaveMoved reports whether most addresses in the URL lead to Sentinels of another group. If also is not nil,
// that seed is counted as one of them. s.mu must be held.
func (s *sentinels) seedsHaveMoved(also *member) bool {
	moved := 0
	for _, m := range s.seeds {
		if m == also || m.outsider {
			moved++
		}
	}
	return 2*moved > len(s.seeds)
}

// tally counts the Sentinels that agree, and all of them. Each counts once, however many addresses it has.
func tally(members []*member, agrees func(view) bool) (votes, total int) {
	var yes, all []string
	for _, m := range members {
		name := cmp.Or(m.id, m.addr)
		all = append(all, name)
		if agrees(m.view) {
			yes = append(yes, name)
		}
	}
	return len(distinct(yes)), len(distinct(all))
}

// recognises reports whether m's roster has a Sentinel in common with our group. If it has none, and m does not
// name our master, m is marked as an outsider. The address may now belong to an unrelated Sentinel, which watches
// another master under the same name and can have any epoch.
func (s *sentinels) recognises(m *member, r roster) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	isKnown := func(id string) bool {
		return id != "" && slices.ContainsFunc(s.members(), func(m *member) bool { return m.id == id && !m.outsider })
	}
	known := isKnown(r.id) || slices.ContainsFunc(r.peers, func(p peer) bool { return isKnown(p.id) })
	m.outsider = m.outsider || !known && !m.view.names(s.master, time.Now())
	return known
}

// mayDoubt reports whether the Sentinel at a seed's address must prove that it belongs to our group. It must if we
// know which Sentinel was there before, and a majority still names our master. But if most of the URL's addresses
// lead to outsiders, the deployment itself has moved, and we accept them.
func (s *sentinels) mayDoubt(seed *member) bool {
	s.mu.RLock()
	known := seed.id != "" && !s.seedsHaveMoved(seed)
	s.mu.RUnlock()
	return known && s.canDoWithout(seed)
}

// identify records the ID of the Sentinel that now answers at m's address. id is "" if that Sentinel did not give one.
func (s *sentinels) identify(m *member, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.id = cmp.Or(id, m.listedAs)
}

// learn brings the group up to date with the peers that a Sentinel lists. Only one that names
// our master may change the group. So stale Sentinels can neither add voters nor remove them,
// and a client that is cut off from all its Sentinels forgets none.
func (s *sentinels) learn(from *member, peers []peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if from.ctx.Err() != nil || !from.view.names(s.master, now) {
		return
	}
	for _, p := range peers {
		if !p.down {
			s.vouchFor(p, now)
		}
	}
	isGone := func(m *member) bool { return now.Sub(m.vouched) > forgetAfter }
	s.forget(isGone)
	for _, m := range s.seeds {
		m.gone = isGone(m)
	}
}

// vouchFor records that a Sentinel lists the peer as healthy, and begins to follow the peer if it is new. s.mu must be held.
func (s *sentinels) vouchFor(p peer, now time.Time) {
	// If a learnt address has a new Sentinel, forget the old member and create a new one. We may have stopped
	// following the old one.
	s.forget(func(m *member) bool { return m.addr == p.addr && m.listedAs != p.id && m.id != p.id })
	m := memberAt(s.members(), p.addr)
	if m == nil {
		m = &member{addr: p.addr}
		m.ctx, m.cancel = context.WithCancel(s.router.ctx)
		s.learnt = append(s.learnt, m)
		s.router.background(func() {
			// Wait until the seeds have given their IDs, since this peer may be one of them under another address.
			if sleep(m.ctx, secondOpinionWait) {
				s.follow(m)
			}
		})
	}
	m.listedAs, m.vouched = p.id, now
	if !m.view.isLive(now) || m.id == "" {
		m.id = p.id
	}
}

// forget stops following the learnt members that match. s.mu must be held.
func (s *sentinels) forget(matches func(*member) bool) {
	s.learnt = slices.DeleteFunc(s.learnt, func(m *member) bool {
		if !matches(m) {
			return false
		}
		m.cancel()
		return true
	})
}

// isRedundant reports whether m is a learnt Sentinel that we need not listen to. That is so if most of the URL's
// Sentinels confirm the master, or if m is only a second address of a seed that answers.
func (s *sentinels) isRedundant(m *member) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	now := time.Now()
	votes, seeds := tally(s.seeds, func(v view) bool { return v.names(s.master, now) })
	isHeard := func(seed *member) bool { return seed.id == m.id && seed.view.isLive(now) }
	return !m.isSeed && (2*votes > seeds || slices.ContainsFunc(s.seeds, isHeard))
}

// canDoWithout reports whether other Sentinels would tell us of a failover, so that m need not be dialled often. If
// m is a seed, a majority must name our master, since the few Sentinels that answer may be the stale ones.
func (s *sentinels) canDoWithout(m *member) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	now := time.Now()
	if m.isSeed {
		return s.hasMajority(func(v view) bool { return v.names(s.master, now) })
	}
	return s.doubt(now) == nil
}

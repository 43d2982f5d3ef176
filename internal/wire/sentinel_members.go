package wire

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// forgetAfter is how long a Sentinel stays in the group when nobody vouches for it.
// Sentinels themselves list a dead peer for ever.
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
	id       string // the Sentinel's own word or, failing that, listedAs; "" if unknown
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

// hasMajority reports whether the views that agree are a majority of the URL's Sentinels, or of
// the group as we last knew it. The first is for a whole new group behind the URL's names. The
// second is for a group that has outlived the URL's Sentinels.
func (s *sentinels) hasMajority(agrees func(view) bool) bool {
	seedVotes, seeds := tally(s.seeds, agrees)
	// A seed with no ID is left out, since it could be one of the others under another address.
	groupVotes, group := tally(slices.DeleteFunc(s.members(), func(m *member) bool { return m.gone || m.id == "" }), agrees)
	// The last survivors of a group must not become a majority by outliving the rest.
	return 2*seedVotes > seeds || 2*groupVotes > max(group, seeds)
}

// seedsHaveMoved reports whether most addresses in the URL lead to Sentinels of
// another group. also, unless it is nil, counts as one of them. s.mu must be held.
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

// recognises reports whether m's roster comes from our group, and notes if it does not. An address may
// have passed to a stranger, which watches another master under the same name and can have any epoch.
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

// mayDoubt reports whether we know which Sentinel was at a seed's address, and a majority
// carries on with our master. Whatever answers there now can then be asked to prove itself.
// But if most of the URL leads to strangers, it is the deployment that has moved.
func (s *sentinels) mayDoubt(seed *member) bool {
	s.mu.RLock()
	known := seed.id != "" && !s.seedsHaveMoved(seed)
	s.mu.RUnlock()
	return known && s.canDoWithout(seed)
}

// identify notes who now answers at m's address. id is "" if it has not told.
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

// vouchFor begins to follow the peer, if it is new.
func (s *sentinels) vouchFor(p peer, now time.Time) {
	// A new Sentinel at a learnt address starts afresh, in case we had given up on the last one.
	s.forget(func(m *member) bool { return m.addr == p.addr && m.listedAs != p.id && m.id != p.id })
	m := memberAt(s.members(), p.addr)
	if m == nil {
		m = &member{addr: p.addr}
		m.ctx, m.cancel = context.WithCancel(s.router.ctx)
		s.learnt = append(s.learnt, m)
		s.router.background(func() {
			// By then the seeds have told their IDs, and this may turn out to be one of them.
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

// isRedundant reports whether m is a learnt Sentinel that we need not listen to: most of the URL's
// Sentinels confirm the master, or m is only a second address of one that we hear.
func (s *sentinels) isRedundant(m *member) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	now := time.Now()
	votes, seeds := tally(s.seeds, func(v view) bool { return v.names(s.master, now) })
	isHeard := func(seed *member) bool { return seed.id == m.id && seed.view.isLive(now) }
	return !m.isSeed && (2*votes > seeds || slices.ContainsFunc(s.seeds, isHeard))
}

// canDoWithout reports whether others would tell us of a failover, so that m need not be dialled
// often. For a seed that takes a majority, since the few that we hear may be the stale ones.
func (s *sentinels) canDoWithout(m *member) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	now := time.Now()
	if m.isSeed {
		return s.hasMajority(func(v view) bool { return v.names(s.master, now) })
	}
	return s.doubt(now) == nil
}

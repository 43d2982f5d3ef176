package scripts_test

import (
	"maps"
	"slices"
	"strconv"
)

// A model is one lock as the protocol describes it. Times are in ticks.
type model struct {
	now       int64
	holders   map[string]int64 // token to its end
	limit     string           // of the present holders
	queue     []waiter         // a dead place stays until it reaches the head
	queueEnd  int64
	published []string
}

type waiter struct {
	token, limit     string
	ttl, end         int64
	channel, message string
}

func (m *model) holds(token string) bool { return m.holders[token] > m.now }

func (m *model) admits(limit string) bool {
	most, _ := strconv.Atoi(limit)
	return len(m.holders) == 0 || limit != exclusive && limit == m.limit && (most == 0 || len(m.holders) < most)
}

func (m *model) grant(token, limit string, ttl int64) {
	m.holders[token], m.limit = max(m.holders[token], m.now+ttl), limit
}

func (m *model) position(token string) int {
	return slices.IndexFunc(m.queue, func(w waiter) bool { return w.token == token })
}

func (m *model) leave(token string) {
	if i := m.position(token); i >= 0 {
		m.queue = slices.Delete(m.queue, i, i+1)
	}
	if len(m.queue) == 0 {
		m.queueEnd = 0
	}
}

// serve lets in those ahead of the caller, and reports whether none is left.
func (m *model) serve(caller string) bool {
	for len(m.queue) > 0 && m.queue[0].token != caller {
		head := m.queue[0]
		if head.end > m.now {
			if !m.admits(head.limit) {
				return false
			}
			m.grant(head.token, head.limit, min(head.ttl, head.end-m.now))
			if head.channel != "" {
				m.published = append(m.published, head.channel+"="+head.message)
			}
		}
		m.leave(head.token)
	}
	return true
}

// acquire keeps a place for w, unless placeTicks is 0.
func (m *model) acquire(w waiter, placeTicks int64, seesQueue bool) (granted bool) {
	if m.holds(w.token) || (!seesQueue || m.serve(w.token)) && m.admits(w.limit) {
		m.grant(w.token, w.limit, w.ttl)
		if seesQueue {
			m.leave(w.token)
			if w.limit != exclusive {
				m.serve(w.token)
			}
		}
		return true
	}
	if seesQueue && placeTicks > 0 {
		w.end = m.now + placeTicks
		m.queueEnd = max(m.queueEnd, w.end)
		if i := m.position(w.token); i >= 0 {
			m.queue[i] = w
		} else {
			m.queue = append(m.queue, w)
		}
	}
	return false
}

// obstacleEnd is when expiry alone could next let in a request with this limit.
func (m *model) obstacleEnd(limit string) int64 {
	ends := slices.Collect(maps.Values(m.holders))
	if limit == m.limit && limit != "0" {
		return slices.Min(ends)
	}
	return slices.Max(ends)
}

func (m *model) extend(token string, ttl int64) bool {
	if m.holds(token) {
		m.grant(token, m.limit, ttl)
	}
	return m.holds(token)
}

func (m *model) release(token string, keep int64, seesQueue bool) (held bool) {
	end, held := m.holders[token]
	delete(m.holders, token)
	if held && keep > 0 && m.limit == exclusive {
		m.holders["lualock:released "+token] = min(end, m.now+keep)
	}
	if seesQueue {
		m.leave(token)
		m.serve(token)
	}
	return held
}

func (m *model) resume(token, old, limit string, ttl int64, fenced bool) int64 {
	switch {
	case !m.holds(token) && !m.holds(old):
		return 0
	case limit != "" && limit != m.limit, fenced && m.limit != exclusive:
		return -1
	case !m.holds(token):
		delete(m.holders, old)
	}
	m.grant(token, m.limit, ttl)
	return 1
}

func (m *model) pass(elapsed int64) {
	m.now += elapsed
	maps.DeleteFunc(m.holders, func(_ string, end int64) bool { return end <= m.now })
	if m.queueEnd <= m.now {
		m.queue, m.queueEnd = nil, 0
	}
}

func (m *model) liveWaiters() (n int64) {
	for _, w := range m.queue {
		if w.end > m.now {
			n++
		}
	}
	return n
}

func (m *model) snapshot() snapshot {
	want := snapshot{Holders: map[string]int64{}}
	for token, end := range m.holders {
		want.Holders[token], want.Limit = end-m.now, m.limit
		want.KeyLeft = max(want.KeyLeft, end-m.now)
	}
	for _, w := range m.queue {
		want.Queue = append(want.Queue, w.token)
	}
	return want
}

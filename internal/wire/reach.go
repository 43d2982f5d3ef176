package wire

import "time"

// contact is a pipe's latest news of its server. The zero value is no news.
type contact struct {
	at     time.Time
	failed bool
}

// Unreachable reports whether the latest attempt to find the servers, or to reach one
// of them, has failed. It sends nothing, so an idle Router knows only of its last calls.
func (r *Router) Unreachable() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	// A server can have several pipes, and one that has been idle since an outage still shows it.
	latest := map[string]contact{}
	for key, p := range r.pipes {
		p.mu.Lock()
		if p.contact.at.After(latest[key.addr].at) {
			latest[key.addr] = p.contact
		}
		p.mu.Unlock()
	}
	for _, news := range latest {
		if news.failed {
			return true
		}
	}
	return r.serversUnknown.Load()
}

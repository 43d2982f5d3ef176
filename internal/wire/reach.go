package wire

import "time"

// contact is the outcome of a pipe's latest attempt to reach its server. The zero value means that there has been none.
type contact struct {
	at     time.Time
	failed bool
}

// Unreachable reports whether the latest attempt to find the servers, or to reach one
// of them, has failed. It sends nothing, so an idle Router knows only of its last calls.
func (r *Router) Unreachable() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	// A server can have several pipes. One that has been idle since an outage still records the failure, so only
	// the latest contact with each server counts.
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

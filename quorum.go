package lualock

import (
	"fmt"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/endpoint"
	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/internal/route"
)

// OpenQuorum returns a client whose locks are held on a majority of independent
// servers, as in Redlock. It asks them all at once and returns as soon as the
// outcome is certain, so a minority may be down or slow. Like [Open], it does
// not touch the network.
//
// A quorum offers exclusive holds only, and its waiters poll, in no order.
// Shared holds, fences, replicas and legacy takeover match [errors.ErrUnsupported].
// One server named twice is [ErrInvalid].
func OpenQuorum(urls []string, opts ...ClientOption) (*Client, error) {
	s, err := newSettings(opts, true)
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	targets, err := parseQuorum(urls)
	if err != nil {
		return nil, fmt.Errorf("lualock: %w", err)
	}
	c, q := newClient(s), &quorum{timeout: s.timeout}
	for _, target := range targets {
		q.routers = append(q.routers, c.newRouter(s.dialer(target).RouteConfig()))
	}
	c.connect(q, nil)
	return c, nil
}

func parseQuorum(urls []string) ([]endpoint.Endpoint, error) {
	if len(urls) == 0 {
		return nil, invalid("a quorum needs at least one URL")
	}
	var targets []endpoint.Endpoint
	for i, url := range urls {
		target, err := endpoint.Parse(url)
		if err != nil {
			return nil, invalid("URL %d: %v", i+1, err)
		}
		for j, earlier := range targets {
			if target.Overlaps(earlier) {
				return nil, invalid("URLs %d and %d name the same server, and a quorum needs independent ones", j+1, i+1)
			}
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// quorum is a transport that makes several servers answer as one.
type quorum struct {
	routers []*route.Router
	timeout time.Duration

	mu       sync.Mutex // guards the rest
	underway int        // copies, some of whose calls have their outcome already
	drained  func()     // set by Close
}

func (q *quorum) Send(call *pipe.Call) {
	b := newBallot(call, len(q.routers))
	copies := make([]*pipe.Call, len(q.routers))
	for i := range copies {
		vote := call.Copy()
		// A server that is down must not keep the others' grants from being cleaned up.
		vote.FailFast = vote.FailFast || call.Script == acquireScript
		vote.Done = func() {
			b.count(vote)
			q.addUnderway(-1)
		}
		copies[i] = vote
	}
	q.addUnderway(len(copies))
	for i, router := range q.routers {
		router.Send(copies[i])
	}
}

func (q *quorum) addUnderway(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.underway += n; q.underway == 0 && q.drained != nil {
		q.drained()
	}
}

// Close first gives the slower servers a moment for releases that a majority has confirmed.
func (q *quorum) Close() {
	drained := make(chan struct{})
	q.mu.Lock()
	q.drained = sync.OnceFunc(func() { close(drained) })
	q.mu.Unlock()
	q.addUnderway(0)
	select {
	case <-drained:
	case <-time.After(q.timeout / 10):
	}
	for _, router := range q.routers {
		router.Close()
	}
}

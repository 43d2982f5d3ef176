// Package quorum makes one Store out of several independent ones. A request goes
// to all of them at once, and a majority's answer is the answer.
package quorum

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/wire"
)

// Store is a [protocol.Store] that keeps each lock on a majority of its members.
// It offers exclusive holds only, with no queue, fence or replicas.
type Store struct {
	members []*member
	timeout time.Duration

	mu       sync.Mutex // guards the rest
	underway int        // requests to members, which can go on after a majority has decided
	drained  func()     // set by Close, and called when none is under way
}

// Open returns a Store on the servers at urls. It does not touch the network, so it fails only on bad URLs.
func Open(urls []string, scripts protocol.Scripts, opts protocol.Options) (*Store, error) {
	targets, err := parseURLs(urls, opts)
	if err != nil {
		return nil, err
	}
	q := &Store{timeout: opts.Timeout}
	for _, target := range targets {
		q.members = append(q.members, &member{Store: protocol.OpenEndpoint(target, scripts, opts)})
	}
	return q, nil
}

func parseURLs(urls []string, opts protocol.Options) ([]wire.Endpoint, error) {
	if len(urls) == 0 {
		return nil, errors.New("a quorum needs at least one URL")
	}
	var targets []wire.Endpoint
	for i, url := range urls {
		target, err := opts.Target(url)
		if err != nil {
			return nil, fmt.Errorf("URL %d: %w", i+1, err)
		}
		for j, earlier := range targets {
			if target.Overlaps(earlier) {
				return nil, fmt.Errorf("URLs %d and %d name the same server, and a quorum needs independent ones", j+1, i+1)
			}
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// Acquire implements [protocol.Store].
func (q *Store) Acquire(r protocol.AcquireRequest) protocol.Call[protocol.Verdict] {
	// Each member would serve its queue in an order of its own, so nobody queues.
	r.Place = protocol.Place{}
	// Until the vote is decided, a partial grant keeps everyone out. Retries to a member that is down must not prolong that.
	r.FailFast = true
	return askAll(q, r.Scope, acquiring, func(member protocol.Store, scope *protocol.Scope) protocol.Call[protocol.Verdict] {
		r.Scope = scope
		return member.Acquire(r)
	})
}

// Resume implements [protocol.Store].
func (q *Store) Resume(r protocol.ResumeRequest) protocol.Call[protocol.Verdict] {
	r.FailFast = true
	voting := resuming(min(r.Lease/2, q.timeout))
	return askAll(q, r.Scope, voting, func(member protocol.Store, scope *protocol.Scope) protocol.Call[protocol.Verdict] {
		r.Scope = scope
		return member.Resume(r)
	})
}

// Extend implements [protocol.Store].
func (q *Store) Extend(r protocol.ExtendRequest) protocol.Call[bool] {
	return askAll(q, r.Scope, extending, func(member protocol.Store, scope *protocol.Scope) protocol.Call[bool] {
		r.Scope = scope
		return member.Extend(r)
	})
}

// Release implements [protocol.Store].
func (q *Store) Release(r protocol.ReleaseRequest) protocol.Call[bool] {
	return askAll(q, r.Scope, releasing(r.TrustedUntil), func(member protocol.Store, scope *protocol.Scope) protocol.Call[bool] {
		r.Scope = scope
		return member.Release(r)
	})
}

// Withdraw implements [protocol.Store].
func (q *Store) Withdraw(r protocol.WithdrawRequest) protocol.Call[bool] {
	maxLease := protocol.MaxLease
	if r.Detached.Outvoted {
		// A racing resume has won a majority, but may have lost the replies. Its next try may need the servers on
		// which we give the hold back. Once its tries are over, the hold on those servers would only block others.
		// So it gets a short lease.
		maxLease = 2 * q.timeout
	}
	voting := anyAnswer[bool]()
	if back, ok := r.GiveBack(maxLease); ok {
		voting, r.Detached.Expiry = givingBack, time.Now().Add(back.Lease)
	}
	return askAll(q, r.Scope, voting, func(member protocol.Store, scope *protocol.Scope) protocol.Call[bool] {
		r.Scope = scope
		return member.Withdraw(r)
	})
}

// Inspect implements [protocol.Store].
func (q *Store) Inspect(r protocol.InspectRequest) protocol.Call[protocol.State] {
	return askAll(q, r.Scope, inspecting, func(member protocol.Store, scope *protocol.Scope) protocol.Call[protocol.State] {
		r.Scope = scope
		return member.Inspect(r)
	})
}

// Ping implements [protocol.Store].
func (q *Store) Ping(r protocol.PingRequest) protocol.Call[struct{}] {
	return askAll(q, r.Scope, anyAnswer[struct{}](), func(member protocol.Store, scope *protocol.Scope) protocol.Call[struct{}] {
		r.Scope = scope
		return member.Ping(r)
	})
}

// Reap always fails: the older code that leaks locks keeps each on one server.
func (q *Store) Reap(protocol.ReapRequest) protocol.Call[bool] {
	return protocol.NewCall(func(done func(protocol.Result[bool])) {
		done(protocol.Result[bool]{Err: fmt.Errorf("%w: a quorum offers no legacy takeover", errors.ErrUnsupported)})
	})
}

// Listen implements [protocol.Store]. No waiter has a place, so the Listener receives nothing. It still counts the
// waiters, and that count sets how often they poll.
func (q *Store) Listen(waiter string) protocol.Listener { return q.members[0].Listen(waiter) }

// Unreachable implements [protocol.Store]. A minority may be out of reach, since locks still work then.
func (q *Store) Unreachable() bool {
	inReach := 0
	for _, member := range q.members {
		if !member.Unreachable() {
			inReach++
		}
	}
	return 2*inReach <= len(q.members)
}

// Close first gives the slower members a moment to finish the releases that a majority has confirmed.
func (q *Store) Close() {
	drained := make(chan struct{})
	q.mu.Lock()
	q.drained = sync.OnceFunc(func() { close(drained) })
	q.mu.Unlock()
	q.addUnderway(0)
	select {
	case <-drained:
	case <-time.After(q.timeout / 10):
	}
	for _, member := range q.members {
		member.Close()
	}
}

func (q *Store) addUnderway(n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.underway += n; q.underway == 0 && q.drained != nil {
		q.drained()
	}
}

//go:build unix

package scenarios

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// A request is one call of a lock script, as it reached the proxy.
type request struct {
	verb       string // the script's name
	token      string
	keys, args []string
	at         time.Time // the client sent it no later than this
}

// A fault decides what the proxy does with a request. It may block to hold the request back.
type fault func(request) redistest.Action

// A tap is the proxy in front of a scene's server. It records the lock's requests, and applies a fault to them.
type tap struct {
	*redistest.Proxy
	t *testing.T

	mu       sync.Mutex // guards the rest
	requests []request
	fault    fault
}

func newTap(t *testing.T, s *redistest.Server) *tap {
	p := &tap{Proxy: redistest.NewProxy(t, s.Addr), t: t}
	p.OnCommand(func(cmd []string) (action redistest.Action) {
		cmd[0] = strings.ToUpper(cmd[0])
		for _, call := range Calls(cmd) {
			action = cmp.Or(action, p.meet(call)) // the calls of a merged command share the first fault
		}
		return action
	})
	return p
}

func (p *tap) meet(call []string) redistest.Action {
	r, isOurs := parseRequest(call)
	if !isOurs {
		return redistest.Forward
	}
	p.mu.Lock()
	p.requests = append(p.requests, r)
	f := p.fault
	p.mu.Unlock()
	if f == nil {
		return redistest.Forward
	}
	return f(r)
}

func parseRequest(cmd []string) (r request, isOurs bool) {
	r.at = time.Now()
	switch cmd[0] {
	case "SET": // a client may try a free name with SET name token NX PX ttl
		r.verb, r.keys, r.args = "acquire", cmd[1:2], []string{cmd[2], cmd[len(cmd)-1]}
	case "EVAL", "EVALSHA":
		n, _ := strconv.Atoi(cmd[2])
		r.verb, r.keys, r.args = Verb(cmd), cmd[3:3+n], cmd[3+n:]
	}
	if len(r.args) > 0 {
		r.token = r.args[0]
	}
	return r, r.verb != ""
}

// apply replaces the fault. nil lets every request through.
func (p *tap) apply(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
}

// onNext gives the next requests with that verb one action each.
func (p *tap) onNext(verb string, actions ...redistest.Action) {
	var met atomic.Int64
	p.apply(func(r request) redistest.Action {
		if r.verb == verb {
			if n := int(met.Add(1)); n <= len(actions) {
				return actions[n-1]
			}
		}
		return redistest.Forward
	})
}

// onEvery gives all requests with that verb the same action.
func (p *tap) onEvery(verb string, action redistest.Action) {
	p.apply(func(r request) redistest.Action {
		if r.verb == verb {
			return action
		}
		return redistest.Forward
	})
}

// A gate stops a request or a reply until it is opened.
type gate struct {
	t       *testing.T
	taken   atomic.Bool
	arrived chan struct{}
	opened  chan struct{}
	open    func()
}

func (p *tap) newGate() *gate {
	g := &gate{t: p.t, arrived: make(chan struct{}), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	p.t.Cleanup(g.open)
	return g
}

// stopFirst blocks its first caller, and reports whether this is that one.
func (g *gate) stopFirst() bool {
	if g.taken.Swap(true) {
		return false
	}
	close(g.arrived)
	<-g.opened
	return true
}

func (g *gate) await() {
	g.t.Helper()
	Receive(g.t, g.arrived)
}

// holdRequest stops the next request with that verb, which gets the action once the gate opens.
func (p *tap) holdRequest(verb string, action redistest.Action) *gate {
	g := p.newGate()
	p.apply(func(r request) redistest.Action {
		if r.verb == verb && g.stopFirst() {
			return action
		}
		return redistest.Forward
	})
	return g
}

// holdReply lets the next request with that verb run, and stops all replies from then on.
func (p *tap) holdReply(verb string) *gate {
	g := p.newGate()
	p.apply(func(r request) redistest.Action {
		if r.verb == verb {
			p.OnReply(func([]byte) bool {
				g.stopFirst()
				<-g.opened
				return true
			})
		}
		return redistest.Forward
	})
	return g
}

// dropMessages keeps pub/sub messages from the client, and leaves its subscription alone.
func (p *tap) dropMessages() {
	p.OnReply(func(chunk []byte) bool { return !strings.Contains(string(chunk), "\r\nmessage\r\n") })
}

// seen returns the requests so far that have one of the verbs, or all of them if none is given.
func (p *tap) seen(verbs ...string) []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r request) bool { return len(verbs) > 0 && !slices.Contains(verbs, r.verb) })
}

func (p *tap) last(verb string) request {
	p.t.Helper()
	seen := p.seen(verb)
	if len(seen) == 0 {
		p.t.Fatalf("the client has sent no %s", verb)
	}
	return seen[len(seen)-1]
}

// next waits for n more requests with that verb, and returns them.
func (p *tap) next(verb string, n int) []request {
	p.t.Helper()
	before := len(p.seen(verb))
	redistest.Eventually(p.t, "the client sends "+verb, func() bool { return len(p.seen(verb)) >= before+n })
	return p.seen(verb)[before : before+n]
}

// nothingFollowsARelease checks that no request with one of the verbs came after its token's release.
func (p *tap) nothingFollowsARelease(verbs ...string) {
	p.t.Helper()
	released := map[string]bool{}
	for _, r := range p.seen() {
		if released[r.token] && slices.Contains(verbs, r.verb) {
			p.t.Errorf("the token %q was released, and then sent %s", r.token, r.verb)
		}
		released[r.token] = released[r.token] || r.verb == "release"
	}
}

// pauses returns the times between the requests.
func pauses(requests []request) (between []time.Duration) {
	for i := 1; i < len(requests); i++ {
		between = append(between, requests[i].at.Sub(requests[i-1].at))
	}
	return between
}

func refusal(reply string) redistest.Action { return redistest.Reply("-" + reply + "\r\n") }

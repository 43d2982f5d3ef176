package protocol_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/protocol"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

// rig is a Deployment whose calls can be made to leave in one batch.
type rig struct {
	*protocol.Deployment
	t    *testing.T
	gate atomic.Pointer[gate] // stops the next write
}

type gate struct{ reached, open chan struct{} }

type gatedConn struct {
	net.Conn
	rig *rig
}

func (c gatedConn) Write(p []byte) (int, error) {
	if g := c.rig.gate.Swap(nil); g != nil {
		close(g.reached)
		<-g.open
	}
	return c.Conn.Write(p)
}

func (r *rig) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	return gatedConn{conn, r}, err
}

func newRig(t *testing.T, url string) *rig {
	t.Helper()
	r, source := &rig{t: t}, Scripts()
	var err error
	r.Deployment, err = protocol.Open(url, protocol.Scripts{
		Acquire: protocol.NewScript(source["acquire"]), Extend: protocol.NewScript(source["extend"]),
		Release:       protocol.NewScript(source["release"]),
		MergedExtend:  protocol.NewScript(protocol.MergedExtend(source["extend"])),
		MergedRelease: protocol.NewScript(protocol.MergedRelease(source["release"])),
	}, protocol.Options{Timeout: 10 * time.Second, Log: func(string, error) {}, Dialer: r.dial})
	OK(t, err)
	t.Cleanup(r.Close)
	return r
}

// proxiedRig is behind a proxy, on a server that has the scripts, so that no command is a repeat.
func proxiedRig(t *testing.T, s *redistest.Server) (*rig, *redistest.Proxy) {
	LoadScripts(s)
	p := redistest.NewProxy(t, s.Addr)
	return newRig(t, p.URL()+"?cluster=false"), p
}

func tokenFor(name string) string { return "token of " + name }

func claimant(name string) protocol.Claimant {
	return protocol.Claimant{Name: name, Token: tokenFor(name), Lease: time.Minute}
}

func (r *rig) ask(req protocol.AcquireRequest) protocol.Verdict {
	r.t.Helper()
	call := r.Acquire(req)
	result := call.Do()
	OK(r.t, result.Err)
	return result.Answer
}

func (r *rig) take(names ...string) []string {
	r.t.Helper()
	for _, name := range names {
		Equal(r.t, "granted", r.ask(protocol.AcquireRequest{Claimant: claimant(name)}).Granted, true)
	}
	return names
}

func (r *rig) releases(names ...string) (calls []protocol.Call[bool]) {
	for _, name := range names {
		calls = append(calls, r.Release(protocol.ReleaseRequest{Name: name, Token: tokenFor(name)}))
	}
	return calls
}

func (r *rig) extensions(scope *protocol.Scope, names ...string) (calls []protocol.Call[bool]) {
	for i, name := range names {
		lease := time.Duration(i+1) * time.Hour
		calls = append(calls, r.Extend(protocol.ExtendRequest{Scope: scope, Name: name, Token: tokenFor(name), Lease: lease}))
	}
	return calls
}

// together queues the calls while the writer is busy with another, to the server that has key.
func together[A any](r *rig, key string, calls []protocol.Call[A]) (results []protocol.Result[A]) {
	r.t.Helper()
	g := &gate{make(chan struct{}), make(chan struct{})}
	r.gate.Store(g)
	ahead := r.Acquire(protocol.AcquireRequest{Claimant: protocol.Claimant{Name: key, Token: "ahead"}, Quick: true}) // a lease of 0 is refused
	ahead.Start(func(protocol.Result[protocol.Verdict]) {})
	Receive(r.t, g.reached)
	var pending []chan protocol.Result[A]
	for _, call := range calls {
		done := make(chan protocol.Result[A], 1)
		call.Start(func(result protocol.Result[A]) { done <- result })
		pending = append(pending, done)
	}
	close(g.open)
	for _, done := range pending {
		results = append(results, Receive(r.t, done))
	}
	return results
}

// answers sends the calls together, and returns a 1 or a 0 for each. None may fail, or be in doubt.
func (r *rig) answers(key string, calls []protocol.Call[bool]) (digits string) {
	r.t.Helper()
	for _, result := range together(r, key, calls) {
		OK(r.t, result.Err)
		Equal(r.t, "an answer was lost", !result.Unanswered.IsZero(), false)
		digits += map[bool]string{true: "1", false: "0"}[result.Answer]
	}
	return digits
}

// shape returns the number of calls in each command with that verb.
func shape(p *redistest.Proxy, verb string) string {
	var sizes []int
	for _, cmd := range slices.DeleteFunc(p.Commands(), func(cmd []string) bool { return Verb(cmd) != verb }) {
		sizes = append(sizes, len(Calls(cmd)))
	}
	return fmt.Sprint(sizes)
}

package redistest

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// A Network connects one client to a deployment, with a Proxy for each server.
//
// When a Sentinel or a Cluster node names a server in a reply, the proxy replaces that address with the address of the
// server's proxy. So the client needs no special dialer to stay in its Network. The proxies do not record commands, so
// their memory does not grow in a long run.
type Network struct {
	Proxies map[*Server]*Proxy // only Add changes it
	CAFile  string             // with TLS, the authority that the client must trust

	t         testing.TB
	tls       *tls.Config // or nil
	watcher   Watcher
	addresses atomic.Pointer[strings.Replacer] // from servers to proxies; Add swaps it while the proxies run
}

// NetworkOptions describes a Network that differs from the plain one.
type NetworkOptions struct {
	TLS     bool    // the client speaks TLS to the proxies
	Watcher Watcher // or nil
}

// A Watcher is told what a Network's client does. Calls overlap, and must not block.
type Watcher interface {
	// ConnectionChanged is called when a connection to s is opened, and when it ends.
	ConnectionChanged(s *Server)
	// Sent is called for each command that reaches the proxy of s. If it returns a function, that function is called
	// with the server's reply before the client gets it. It is not called if no reply comes.
	Sent(s *Server, cmd []string) (answered func(reply []byte))
}

// NewNetwork starts proxies for servers that do not use TLS, and closes them on cleanup.
func NewNetwork(t testing.TB, servers []*Server, o NetworkOptions) *Network {
	t.Helper()
	n := &Network{Proxies: map[*Server]*Proxy{}, t: t, watcher: o.Watcher}
	if o.TLS {
		dir := t.TempDir()
		var err error
		if n.tls, err = writeTLSFiles(dir); err != nil {
			t.Fatalf("redistest: make a certificate: %v", err)
		}
		n.CAFile = filepath.Join(dir, caFile)
	}
	for _, s := range servers {
		n.Add(s)
	}
	return n
}

// Add starts a proxy for one more server. Call it before any other server can name that
// one, or the client would dial it directly. It must not overlap with URL or a use of Proxies.
func (n *Network) Add(s *Server) {
	n.t.Helper()
	listener := listen(n.t)
	if n.tls != nil {
		listener = tls.NewListener(listener, n.tls)
	}
	n.Proxies[s] = startProxy(n.t, listener, s.Addr, &route{s, &n.addresses, n.watcher})

	var pairs []string
	for server, p := range n.Proxies {
		own, proxy := addressForms(server.Addr), addressForms(p.Addr)
		for i := range own {
			pairs = append(pairs, own[i], proxy[i])
		}
	}
	n.addresses.Store(strings.NewReplacer(pairs...))
}

// addressForms are the ways in which a reply can name the server at an address.
func addressForms(addr string) []string {
	host, port, _ := strings.Cut(addr, ":")
	return []string{
		fmt.Sprintf(" %s:%s\r\n", host, port),                                   // MOVED and ASK
		fmt.Sprintf("%s\r\n:%s\r\n", host, port),                                // CLUSTER SLOTS
		fmt.Sprintf("%s\r\n$%d\r\n%s\r\n", host, len(port), port),               // SENTINEL GET-MASTER-ADDR-BY-NAME
		fmt.Sprintf("%s\r\n$4\r\nport\r\n$%d\r\n%s\r\n", host, len(port), port), // SENTINEL MASTER and SENTINELS
	}
}

// URL turns a URL that names the servers into one that names their proxies.
func (n *Network) URL(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	if n.CAFile != "" {
		scheme = strings.Replace(scheme, "redis", "rediss", 1)
	}
	var pairs []string
	for s, p := range n.Proxies {
		pairs = append(pairs, s.Addr, p.Addr)
	}
	return scheme + "://" + strings.NewReplacer(pairs...).Replace(rest)
}

// A route is what a Proxy needs to be part of a Network. It does not change.
type route struct {
	server    *Server
	addresses *atomic.Pointer[strings.Replacer]
	watcher   Watcher
}

func (r *route) translate(reply []byte) []byte {
	if !bytes.Contains(reply, []byte(loopback)) {
		return reply
	}
	return []byte(r.addresses.Load().Replace(string(reply)))
}

// connectionChanged and sent do nothing for a Proxy that has no route.
func (r *route) connectionChanged() {
	if r != nil && r.watcher != nil {
		r.watcher.ConnectionChanged(r.server)
	}
}

func (r *route) sent(cmd []string) (answered func([]byte)) {
	if r == nil || r.watcher == nil {
		return nil
	}
	return r.watcher.Sent(r.server, cmd)
}

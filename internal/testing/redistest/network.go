package redistest

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// A Network is one client's way to a deployment: a Proxy for each server.
//
// Where a Sentinel or a Cluster node names a server, the client is given that
// server's proxy. So the client needs no special dialer to stay in its Network.
// The proxies keep no commands, and so can serve a long run.
type Network struct {
	Proxies map[*Server]*Proxy
	CAFile  string // with TLS, the authority that the client must trust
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
	// Sent is called for each command that reaches the proxy of s. If it returns a
	// function, that gets the server's reply before the client can, unless none comes.
	Sent(s *Server, cmd []string) (answered func(reply []byte))
}

// NewNetwork starts proxies for servers that do not use TLS, and closes them on cleanup.
func NewNetwork(t testing.TB, servers []*Server, o NetworkOptions) *Network {
	t.Helper()
	n := &Network{Proxies: map[*Server]*Proxy{}}
	var config *tls.Config
	if o.TLS {
		dir := t.TempDir()
		var err error
		if config, err = writeTLSFiles(dir); err != nil {
			t.Fatalf("redistest: make a certificate: %v", err)
		}
		n.CAFile = filepath.Join(dir, caFile)
	}

	listeners := map[*Server]net.Listener{}
	var pairs []string
	for _, s := range servers {
		listeners[s] = listen(t)
		own, proxy := spellings(s.node.spec.port), spellings(listeners[s].Addr().(*net.TCPAddr).Port)
		for i := range own {
			pairs = append(pairs, own[i], proxy[i])
		}
	}
	addresses := strings.NewReplacer(pairs...)
	for s, listener := range listeners {
		if o.TLS {
			listener = tls.NewListener(listener, config)
		}
		n.Proxies[s] = startProxy(t, listener, s.Addr, &route{s, addresses, o.Watcher})
	}
	return n
}

// spellings are the ways in which a reply can name the server at a port.
func spellings(port int) []string {
	return []string{
		fmt.Sprintf(" %s:%d\r\n", loopback, port),                                 // MOVED and ASK
		fmt.Sprintf("%s\r\n:%d\r\n", loopback, port),                              // CLUSTER SLOTS
		fmt.Sprintf("%s\r\n$%d\r\n%d\r\n", loopback, len(fmt.Sprint(port)), port), // a Sentinel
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
	addresses *strings.Replacer
	watcher   Watcher
}

func (r *route) translate(reply []byte) []byte {
	if !bytes.Contains(reply, []byte(loopback)) {
		return reply
	}
	return []byte(r.addresses.Replace(string(reply)))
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

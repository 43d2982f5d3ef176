package lualockgoredis

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/lualock/lualock"
)

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialing returns the options with which to reach several servers as go-redis
// does. translate turns the address that lualock asks for into go-redis's.
func dialing(dial dialFunc, config *tls.Config, translate func(addr string) string) []lualock.ClientOption {
	var options []lualock.ClientOption
	// A go-redis Dialer does TLS itself, so the configuration counts only without one.
	if dial == nil {
		dial = new(net.Dialer).DialContext
		if config != nil {
			options = append(options, lualock.WithTLSConfig(config))
		}
	}
	return append(options, lualock.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		return dial(ctx, network, translate(addr))
	}))
}

// seeds are the addresses that go-redis was given for Cluster nodes or Sentinels. They do not change.
type seeds struct {
	given []string
	inURL []string // the same, but a URL cannot leave out the host, as ":7000" does
}

// hostAndPort has none of the characters that would mean something else in a URL.
var hostAndPort = regexp.MustCompile(`^([\w.-]*|\[[[:xdigit:]:.]+\]):[1-9]\d*$`)

func newSeeds(addrs []string) (seeds, error) {
	if len(addrs) == 0 {
		return seeds{}, refuse("Addrs is empty")
	}
	s := seeds{given: slices.Clone(addrs)}
	for i, addr := range addrs {
		if !hostAndPort.MatchString(addr) {
			// It is not quoted, as it may be a URL with a password.
			return seeds{}, refuse("Addrs[%d] must have the form host:port", i)
		}
		host, port, _ := net.SplitHostPort(addr)
		s.inURL = append(s.inURL, net.JoinHostPort(cmp.Or(host, "localhost"), port))
	}
	return s, nil
}

func (s seeds) hosts() string { return strings.Join(s.inURL, ",") }

// asGiven returns a seed as the user wrote it, and any other address unchanged.
func (s seeds) asGiven(addr string) string {
	if i := slices.Index(s.inURL, addr); i >= 0 {
		return s.given[i]
	}
	return addr
}

// clusterAddr is asGiven for a Cluster. If a remote node announces a loopback address, go-redis replaces the host with the one
// that it asked. We must do the same, since on this machine the loopback address could be an unrelated server.
func (s seeds) clusterAddr(addr string) string {
	host, port, _ := net.SplitHostPort(addr)
	if net.ParseIP(host).IsLoopback() && !slices.ContainsFunc(s.inURL, isLocal) {
		remote, _, _ := net.SplitHostPort(s.inURL[0])
		return net.JoinHostPort(remote, port)
	}
	return s.asGiven(addr)
}

// isLocal reports whether go-redis counts addr as this machine's.
func isLocal(addr string) bool {
	host, _, _ := net.SplitHostPort(strings.ToLower(addr))
	return host == "localhost" || strings.HasSuffix(host, ".docker.internal") || net.ParseIP(host).IsLoopback()
}

package behaviour_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func tlsServer(t *testing.T) *redistest.Server {
	t.Helper()
	t.Parallel()
	return redistest.Start(t, redistest.Options{TLS: true})
}

// byName replaces the servers' IP address in a URL with a host name.
func byName(url string) string { return strings.ReplaceAll(url, "127.0.0.1", "localhost") }

func takesALock(t *testing.T, c *lualock.Client) {
	t.Helper()
	l, err := c.TryAcquire(ctx, "job")
	OK(t, err)
	OK(t, l.Release())
}

// refusesCertificate wants a permanent error, which Acquire does not wait out.
func refusesCertificate(t *testing.T, c *lualock.Client, name, reason string) {
	t.Helper()
	_, err := c.Acquire(Within(t, Patience), name)
	Is(t, err)
	Mentions(t, err, reason)
}

func TestATLSConfigTurnsTLSOnAndIsNotChanged(t *testing.T) {
	s := tlsServer(t)
	config := s.TLSConfig()
	for _, scheme := range []string{"redis://", "rediss://"} {
		wholeCycle(t, Open(t, scheme+s.TLSAddr, lualock.WithTLSConfig(config)), "job")
		takesALock(t, Open(t, scheme+s.TLSAddr, lualock.WithTLSConfig(config), lualock.WithDialOptions(redis.DialClientName("app"))))
	}
	Equal(t, "the configuration's ServerName", config.ServerName, "")

	c := Open(t, "redis://"+s.TLSAddr, lualock.WithTLSConfig(config))
	config.ServerName = "changed.test"
	takesALock(t, c)
}

func TestAURLCannotSwitchOffACheckThatTheCodeAskedFor(t *testing.T) {
	s := tlsServer(t)
	ca, _, _ := s.TLSFiles()
	distrustful := s.TLSConfig()
	distrustful.RootCAs = nil
	for _, query := range []string{"skip_verify=true", "ssl_cert_reqs=none", "ssl_ca_certs=" + url.QueryEscape(ca)} {
		for _, opt := range []lualock.ClientOption{lualock.WithTLSConfig(distrustful), lualock.WithDialOptions(redis.DialTLSConfig(distrustful))} {
			refusesCertificate(t, Open(t, "rediss://"+s.TLSAddr+"?"+query, opt), "job", "failed to verify certificate")
		}
	}
	// The file may exist only where another program uses the URL.
	takesALock(t, Open(t, "redis://"+s.TLSAddr+"?ssl_ca_certs=missing.pem", lualock.WithTLSConfig(s.TLSConfig())))
}

func TestDialOptionsOverrideATLSConfig(t *testing.T) {
	s := tlsServer(t)
	takesALock(t, Open(t, "redis://"+s.TLSAddr, lualock.WithDialOptions(redis.DialTLSConfig(s.TLSConfig())), lualock.WithTLSConfig(new(tls.Config))))
	takesALock(t, Open(t, s.URL(), lualock.WithDialOptions(redis.DialUseTLS(false)), lualock.WithTLSConfig(s.TLSConfig())))

	// redigo heeds this option only if it is given no configuration.
	s.Do("CONFIG", "SET", "tls-auth-clients", "no")
	takesALock(t, Open(t, "rediss://"+s.TLSAddr, lualock.WithDialOptions(redis.DialTLSSkipVerify(true))))
}

func TestTheURLsTLSParametersCheckWhatTheySay(t *testing.T) {
	s := tlsServer(t)
	ca, cert, key := s.TLSFiles()
	trust := "&ssl_ca_certs=" + url.QueryEscape(ca)
	login := "rediss://" + s.TLSAddr + "?" + url.Values{"ssl_certfile": {cert}, "ssl_keyfile": {key}}.Encode()

	for _, query := range []string{trust, trust + "&ssl_cert_reqs=CERT_REQUIRED&ssl_check_hostname=True", "&ssl_cert_reqs=none", "&ssl_cert_reqs=CERT_NONE", "&skip_verify=1"} {
		takesALock(t, Open(t, login+query))
	}
	for _, query := range []string{"", "&ssl_cert_reqs=required", "&ssl_cert_reqs=optional", "&skip_verify=false", "&ssl_check_hostname=false"} {
		refusesCertificate(t, Open(t, login+query), "job", "failed to verify certificate")
	}

	s.CertifyAs("another.test")
	refusesCertificate(t, Open(t, login+trust), "job", "failed to verify certificate")
	takesALock(t, Open(t, login+trust+"&ssl_check_hostname=false"))
}

func TestTheURLsFilesAreReadAtOpenAndAgainAtEachDial(t *testing.T) {
	s := tlsServer(t)
	file := filepath.Join(t.TempDir(), "client.pem")
	address := "rediss://" + s.TLSAddr + "?ssl_cert_reqs=none&ssl_certfile=" + url.QueryEscape(file)
	_, err := lualock.Open(address)
	Is(t, err, lualock.ErrInvalid)
	Mentions(t, err, "client.pem")
	_, err = lualock.OpenQuorum([]string{s.URL(), address})
	Is(t, err, lualock.ErrInvalid)
	Mentions(t, err, "URL 2")

	// The file has both halves, and begins as a Windows editor saves it.
	install := func(from *redistest.Server) {
		content := []byte("\uFEFF")
		_, cert, key := from.TLSFiles()
		for _, half := range []string{cert, key} {
			text, err := os.ReadFile(half)
			OK(t, err)
			content = append(content, text...)
		}
		OK(t, os.WriteFile(file, content, 0o600))
	}
	install(redistest.Start(t, redistest.Options{TLS: true}))
	c := Open(t, address)
	if c.Ping(ctx) == nil {
		t.Fatal("the server took a stranger's certificate")
	}
	install(s)
	redistest.Eventually(t, "the new certificate is used", func() bool { return c.Ping(ctx) == nil })
}

func TestANodeNamedByIPIsAcceptedUnderTheURLsHostName(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{TLS: true})
	seed, node := cluster.Masters()[0], cluster.Masters()[1]
	address := byName("rediss://" + seed.TLSAddr)
	var name string
	for i := 0; name == "" || cluster.MasterOf(name) != node; i++ {
		name = fmt.Sprint("job", i)
	}
	options := []lualock.ClientOption{lualock.WithTLSConfig(cluster.TLSConfig()), lualock.WithDialOptions(redis.DialTLSConfig(cluster.TLSConfig()))}

	for _, s := range cluster.Servers {
		s.CertifyAs("localhost")
	}
	for _, opt := range options {
		wholeCycle(t, Open(t, address, opt), name)
	}

	// This dialer would take the name for the address, and so could reach another server.
	own := lualock.WithDialOptions(redis.DialContextFunc(new(net.Dialer).DialContext))
	refusesCertificate(t, Open(t, address, options[0], own), name, "give your dialer to WithDialer")

	node.CertifyAs("another.test")
	for _, opt := range options {
		refusesCertificate(t, Open(t, address, opt), name, "failed to verify certificate")
	}
}

func TestAMasterThatSentinelsNameByIPIsAcceptedUnderTheURLsHostName(t *testing.T) {
	t.Parallel()
	s := redistest.StartSentinel(t, redistest.TopologyOptions{TLS: true})
	s.Master().CertifyAs("localhost")
	trust := lualock.WithTLSConfig(s.TLSConfig())
	wholeCycle(t, Open(t, byName(s.URL()), trust), "job")
	refusesCertificate(t, Open(t, s.URL(), trust), "job", "failed to verify certificate")
}

func TestOnlyAnIPAddressIsTriedUnderAnotherName(t *testing.T) {
	s := tlsServer(t)
	s.CertifyAs("second.test")
	// The first host leads to the server, whose certificate names the second.
	dial := lualock.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		if addr == "second.test:6379" {
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, s.TLSAddr)
	})
	trust, distrust := s.TLSConfig(), s.TLSConfig()
	refusesCertificate(t, Open(t, "rediss://first.test,second.test", dial, lualock.WithTLSConfig(trust)), "job", "not first.test")

	// The second handshake, under the URL's host name, must still check the authority. It must also keep a
	// ServerName that the user set.
	distrust.RootCAs, trust.ServerName = nil, "chosen.test"
	refusesCertificate(t, Open(t, "rediss://127.0.0.1,second.test", dial, lualock.WithTLSConfig(distrust)), "job", "failed to verify certificate")
	refusesCertificate(t, Open(t, "rediss://127.0.0.1,second.test", dial, lualock.WithTLSConfig(trust)), "job", "not chosen.test")
}

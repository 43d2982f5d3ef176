package wire

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
)

// TLSParameters are what a URL's parameters say about TLS.
type TLSParameters struct {
	Given []string // the names of those that the URL has

	AnyCertificate bool // check nothing
	AnyName        bool // check who signed the server's certificate, but not whom it names

	CAFile, CertFile, KeyFile string
}

// tlsConfig returns a configuration that the caller may change. It is nil if
// neither the options nor the URL's parameters give one, even for a rediss:// URL.
func (d dialer) tlsConfig() (*tls.Config, error) {
	switch {
	case d.TLSConfig != nil:
		config := d.TLSConfig.Clone()
		if d.Network == "unix" && config.ServerName == "" {
			config.ServerName = "localhost" // a socket's path names no host
		}
		return config, nil
	case len(d.TLSParameters.Given) == 0:
		return nil, nil
	case !d.TLS:
		return nil, fmt.Errorf("the URL's parameter %q needs TLS, as in rediss://", d.TLSParameters.Given[0])
	default:
		return d.TLSParameters.config()
	}
}

// config reads the files. It runs at each dial, so that a renewed certificate is picked up.
func (t TLSParameters) config() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: t.AnyCertificate}
	var err error
	if t.CAFile != "" {
		// redis-py trusts this file in addition to the system's authorities.
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, fmt.Errorf("read the system's certificate authorities: %w", err)
		}
		if err := AddAuthorities(config.RootCAs, t.CAFile); err != nil {
			return nil, fmt.Errorf("the URL's ssl_ca_certs: %w", err)
		}
	}
	if t.CertFile != "" {
		if config.Certificates, err = LoadCertificate(t.CertFile, t.KeyFile); err != nil {
			return nil, fmt.Errorf("the URL's ssl_certfile and ssl_keyfile: %w", err)
		}
	}
	if t.AnyName && !t.AnyCertificate {
		// crypto/tls cannot skip only the check of the name. So we turn its verification off, and verify the signer ourselves.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifySigner(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

// verifySigner checks all of a server's certificate except its names. crypto/tls
// has already refused an empty chain.
func verifySigner(chain []*x509.Certificate, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates}); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// nameInURL returns the host name under which to try addr again after a refused
// handshake, or "" if there is none.
//
// Clusters and Sentinels announce servers by IP address, while a certificate often
// names only the host that the user was given. A server that is announced by a
// name gets no second try, and a name from outside the URL is never used. This
// only chooses the name: the second handshake checks the certificate in full.
func (e Endpoint) nameInURL(addr string, refusal error) string {
	var mismatch x509.HostnameError
	if !errors.As(refusal, &mismatch) || !isIP(hostOf(addr)) {
		return ""
	}
	for _, inURL := range e.Addrs {
		if name := hostOf(inURL); !isIP(name) && mismatch.Certificate.VerifyHostname(name) == nil {
			return name
		}
	}
	return ""
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr)
	return host
}

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

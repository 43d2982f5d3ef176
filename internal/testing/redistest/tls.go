package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/google/uuid"
)

const (
	caFile    = "ca.pem"
	caKeyFile = "ca-key.pem"
	certFile  = "cert.pem"
	keyFile   = "key.pem"
)

// TLSFiles returns what [Server.TLSConfig] has, as PEM files on this machine.
func (s *Server) TLSFiles() (ca, cert, key string) {
	dir := s.node.spec.dir
	return filepath.Join(dir, caFile), filepath.Join(dir, certFile), filepath.Join(dir, keyFile)
}

// CertifyAs has the server show a new certificate from the same authority, which
// names only the given host names and IP addresses. A Sentinel cannot do this.
func (s *Server) CertifyAs(hosts ...string) {
	dir, name := s.node.spec.dir, uuid.NewString()+".pem"
	ca, err := tls.LoadX509KeyPair(filepath.Join(dir, caFile), filepath.Join(dir, caKeyFile))
	s.must("read the authority", err)
	// Keep the same key, since Redis 6 cannot change a certificate and its key in one step.
	public := s.node.tls.Certificates[0].Leaf.PublicKey
	der, err := x509.CreateCertificate(rand.Reader, leafFor(hosts...), ca.Leaf, public, ca.PrivateKey)
	s.must("issue a certificate", err)
	s.must("write the certificate", writePEM(dir, name, "CERTIFICATE", der))
	// A server in a container knows the directory by another path.
	former := s.Do("CONFIG", "GET", "tls-cert-file").([]any)[1].(string)
	s.Do("CONFIG", "SET", "tls-cert-file", path.Join(path.Dir(former), name))
}

// writeTLSFiles makes a throw-away authority and one certificate that serves
// both ends, and returns the client's configuration.
func writeTLSFiles(dir string) (*tls.Config, error) {
	ca, err := issue(&x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{CommonName: "redistest authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	cert, err := issue(leafFor("localhost", loopback), ca)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writePair(ca, dir, caFile, caKeyFile), writePair(cert, dir, certFile, keyFile)); err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(ca.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*cert}, MinVersion: tls.VersionTLS12}, nil
}

func leafFor(hosts ...string) *x509.Certificate {
	leaf := &x509.Certificate{
		SerialNumber: big.NewInt(2),
		Subject:      pkix.Name{CommonName: "redistest"},
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		NotBefore:    time.Now().Add(-time.Hour),
		NotAfter:     time.Now().Add(24 * time.Hour),
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	return leaf
}

func writePair(pair *tls.Certificate, dir, certName, keyName string) error {
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return err
	}
	return errors.Join(writePEM(dir, certName, "CERTIFICATE", pair.Leaf.Raw), writePEM(dir, keyName, "PRIVATE KEY", key))
}

// The server in a container may run as another user, so anyone may read the file.
func writePEM(dir, name, kind string, content []byte) error {
	return os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o644)
}

// issue makes a key and its certificate, self-signed if issuer is nil.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

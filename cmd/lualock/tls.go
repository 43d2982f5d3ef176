package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/wire"
)

// tlsFlags are --cacert, --cert and --key.
type tlsFlags struct {
	cacert, cert, key fileFlag

	loaded *tls.Config // kept because a file may be a pipe, which can be read only once
}

func (f *tlsFlags) addTo(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.Var(&f.cacert, "cacert", "use TLS, and trust only the authorities in this PEM `FILE`")
	flags.Var(&f.cert, "cert", "use TLS, and show the client certificate in this PEM `FILE`")
	flags.Var(&f.key, "key", "the PEM `FILE` with the private key of --cert")
}

// config returns nil if none of the flags was given.
func (f *tlsFlags) config() (*tls.Config, error) {
	if f.loaded != nil || len(f.words()) == 0 {
		return f.loaded, nil
	}
	if f.key != "" && f.cert == "" {
		return nil, usagef("--key needs --cert")
	}
	config := new(tls.Config)
	if f.cacert != "" {
		config.RootCAs = x509.NewCertPool()
		if err := wire.AddAuthorities(config.RootCAs, string(f.cacert)); err != nil {
			return nil, usagef("--cacert: %w", err)
		}
	}
	if f.cert != "" {
		var err error
		if config.Certificates, err = wire.LoadCertificate(string(f.cert), string(f.key)); err != nil {
			return nil, usagef("--cert and --key: %w", err)
		}
	}
	f.loaded = config
	return config, nil
}

// words repeats the flags that were given, for another command line.
func (f *tlsFlags) words() (words []string) {
	add := func(flag string, file fileFlag) {
		if file != "" {
			words = append(words, flag, string(file))
		}
	}
	add("--cacert", f.cacert)
	add("--cert", f.cert)
	add("--key", f.key)
	return words
}

// fileFlag is a flag that names a file. It refuses an empty name, which usually comes from an unset shell variable.
// Treating that as no flag would turn TLS off, or trust more authorities than the user meant.
type fileFlag string

func (f *fileFlag) String() string { return string(*f) }
func (f *fileFlag) Type() string   { return "string" }

func (f *fileFlag) Set(name string) error {
	if name == "" {
		return errors.New("the file's name is empty")
	}
	*f = fileFlag(name)
	return nil
}

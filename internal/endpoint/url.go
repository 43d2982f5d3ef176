// Package endpoint reads a Redis URL and dials the servers that it names.
package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Login is a user and a password. An empty user is Redis's default user.
type Login struct{ User, Password string }

// Endpoint is what a URL says.
type Endpoint struct {
	Network string // "tcp" or "unix"
	Addr    string
	TLS     bool
	Login   Login
	DB      int
}

// A password with a stray / ? or # spills into the other parts of a URL, so
// these errors quote none of them.
const escapeHint = " (in a password, write / ? # and % as %2F %3F %23 and %25)"

var (
	errScheme    = errors.New("the URL must start with redis://, rediss://, valkey://, valkeys:// or unix://")
	errMalformed = errors.New("the URL is malformed" + escapeHint)
	errHost      = errors.New("the URL needs a host, and a port from 1 to 65535 if it has one" + escapeHint)
	errDatabase  = errors.New("the URL's database must be one number, 0 or more" + escapeHint)
	errSocket    = errors.New("a unix URL needs an absolute path, as in unix:///run/redis.sock")
)

// Parse reads a URL. Its errors never show a password.
func Parse(raw string) (Endpoint, error) {
	raw = strings.TrimSpace(raw)
	scheme, _, _ := strings.Cut(raw, "://")
	e := Endpoint{Network: "tcp"}
	switch strings.ToLower(scheme) {
	case "redis", "valkey":
	case "rediss", "valkeys":
		e.TLS = true
	case "unix":
		e.Network = "unix"
	default:
		return Endpoint{}, errScheme
	}
	u, err := url.Parse(raw)
	if err != nil || u.Fragment != "" {
		return Endpoint{}, errMalformed
	}
	e.Login = loginOf(u.User)

	db := ""
	if e.Network == "unix" {
		if u.Host != "" || u.Path == "" {
			return Endpoint{}, errSocket
		}
		e.Addr = u.Path
	} else {
		if e.Addr, err = addrOf(u, "6379"); err != nil {
			return Endpoint{}, err
		}
		db = strings.Trim(u.Path, "/")
	}
	if err := e.readQuery(u.RawQuery, db); err != nil {
		return Endpoint{}, err
	}
	return e, nil
}

func loginOf(info *url.Userinfo) Login {
	password, hasPassword := info.Password()
	if !hasPassword {
		return Login{Password: info.Username()} // as redis-cli reads redis://secret@host
	}
	return Login{info.Username(), password}
}

func addrOf(u *url.URL, defaultPort string) (string, error) {
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 || u.Hostname() == "" {
		return "", errHost
	}
	return net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10)), nil
}

// readQuery reads the parameters, and the database, which may stand there or in the path.
func (e *Endpoint) readQuery(rawQuery, db string) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return errMalformed
	}
	for key, values := range query {
		switch {
		case key == "db":
			if db != "" || len(values) > 1 {
				return errDatabase
			}
			db = values[0]
		case strings.Contains(rawQuery, "@"):
			return errors.New("the URL has an unknown parameter" + escapeHint)
		default:
			return fmt.Errorf("the URL has the unknown parameter %q", key)
		}
	}
	if e.DB, err = strconv.Atoi(cmp.Or(db, "0")); err != nil || e.DB < 0 {
		return errDatabase
	}
	return nil
}

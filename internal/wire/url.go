package wire

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Login is a user and a password. An empty user is Redis's default user.
type Login struct{ User, Password string }

// Endpoint is what a URL says.
type Endpoint struct {
	Network string // "tcp" or "unix"
	// Addrs is one server, some nodes of a Cluster, or the Sentinels.
	Addrs []string
	TLS   bool
	// TLSParameters are parsed here but not checked. [Options.Target] checks them, since the options may override them.
	TLSParameters TLSParameters
	Login         Login
	DB            int
	// OneEndpoint says never to ask for a Cluster's slots, as behind a proxy.
	OneEndpoint bool

	Service       string // the master's name, if Addrs are Sentinels
	SentinelLogin Login
}

// If a password has an unescaped / ? or #, part of it is parsed as the host, the path or the query. So these errors
// never quote any part of the URL.
const escapeHint = " (in a password, write / ? # & and % as %2F %3F %23 %26 and %25)"

var (
	errScheme    = errors.New("the URL must start with redis://, rediss://, redis+sentinel://, rediss+sentinel:// or unix://")
	errMalformed = errors.New("the URL is malformed" + escapeHint)
	errHost      = errors.New("the URL needs a host, and any port must be from 1 to 65535" + escapeHint)
	errDatabase  = errors.New("the URL's database must be one number, 0 or more" + escapeHint)
	errService   = errors.New("a Sentinel URL needs the master's name, as in redis+sentinel://host:26379/mymaster")
	errSocket    = errors.New("a unix URL needs an absolute path, as in unix:///run/redis.sock")
)

// url.Parse takes only one host, so this splits a URL into scheme, login, hosts and the rest.
var urlParts = regexp.MustCompile(`(?is)^((?:redis|valkey)s?(?:\+sentinel)?|unix)://([^/?#]*@)?([^/?#]*)(.*)$`)

// If a password has an unescaped /, the rest of it is parsed as the path, followed by an @ and the real hosts. So
// an @ in the path of a Sentinel URL is usually a mistake. But a master's name may contain an @ too. We allow Redis
// Enterprise's form, db@internal. We also allow any @ if the hosts cannot be a user and the start of a password.
var (
	atInPath       = regexp.MustCompile(`^[^?]*@`)
	enterpriseName = regexp.MustCompile(`^/[^?@/]*@internal(?:/\d*)?(?:\?|$)`)
)

// Parse reads a URL. Its errors never show a password.
func Parse(raw string) (Endpoint, error) {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return Endpoint{}, errScheme
	}
	scheme, viaSentinel := strings.CutSuffix(strings.ToLower(parts[1]), "+sentinel")
	hosts := parts[3]
	u, err := url.Parse("redis://" + parts[2] + "host" + parts[4])
	if err != nil || u.Fragment != "" {
		return Endpoint{}, errMalformed
	}
	e := Endpoint{Network: "tcp", TLS: scheme == "rediss" || scheme == "valkeys"}
	db := strings.Trim(u.Path, "/")
	switch {
	case scheme == "unix":
		e.Network, e.Addrs, db = "unix", []string{path.Clean(u.Path)}, ""
		if hosts != "" || u.Path == "" {
			err = errSocket
		}
	case viaSentinel:
		e.Service, db, _ = strings.Cut(db, "/")
		if e.Addrs, err = addrsOf(hosts, "26379"); err == nil && e.Service == "" {
			err = errService
		} else if u.User == nil && atInPath.MatchString(parts[4]) && !enterpriseName.MatchString(parts[4]) && mayBeLogin(hosts) {
			err = errMalformed
		}
	default:
		e.Addrs, err = addrsOf(hosts, "6379")
	}
	if err == nil {
		err = e.readParameters(u.RawQuery, u.User, db)
	}
	if err != nil {
		return Endpoint{}, err
	}
	return e, nil
}

// mayBeLogin reports whether the hosts could also be read as a user and the start of a password.
func mayBeLogin(hosts string) bool { return !strings.Contains(hosts, ",") && !isIP(hostOf(hosts)) }

// Overlaps reports whether the two endpoints name a server in common, as far as can be told without the network.
// Two databases on one server count as the same server.
func (e Endpoint) Overlaps(other Endpoint) bool {
	return e.Service == other.Service && slices.ContainsFunc(e.Addrs, func(addr string) bool {
		return slices.ContainsFunc(other.Addrs, func(another string) bool { return canonical(addr) == canonical(another) })
	})
}

func canonical(addr string) string {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return addr // a socket's path
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip := net.ParseIP(host); ip != nil {
		host = ip.String()
	}
	if host == "127.0.0.1" || host == "::1" {
		host = "localhost"
	}
	return host + " " + port
}

func addrsOf(hosts, defaultPort string) ([]string, error) {
	var addrs []string
	for _, host := range strings.Split(hosts, ",") {
		u, err := url.Parse("//" + strings.TrimSpace(host))
		if err != nil {
			return nil, errHost
		}
		port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
		if err != nil || port == 0 || u.Hostname() == "" {
			return nil, errHost
		}
		addrs = append(addrs, net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10)))
	}
	return addrs, nil
}

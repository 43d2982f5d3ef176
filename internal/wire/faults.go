package wire

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/gomodule/redigo/redis"
)

var (
	// ErrUnavailable marks a transient fault, after which a later request may succeed.
	ErrUnavailable = errors.New("the server is unavailable")
	// ErrClosed means that the Router was closed.
	ErrClosed = errors.New("the client is closed")

	errCancelled = errors.New("the call was abandoned")
	errTimeout   = errors.New("no answer within the command timeout")
	errSilent    = errors.New("the server stopped answering")
)

func unavailable(cause error) error {
	if errors.Is(cause, ErrUnavailable) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, cause)
}

// dialError is why a connection could not be opened.
type dialError struct{ cause error }

func (e *dialError) Error() string { return e.cause.Error() }
func (e *dialError) Unwrap() error { return e.cause }

// Before 7.0, Redis wraps the error of a command that a script ran.
var wrappedCode = regexp.MustCompile(`^ERR Error running script .*?script: ?\d+: -?([A-Z]{3,}) `)

// proxyFaults are what twemproxy and Envoy reply when their own connection to a server fails. We map them to two
// codes of our own. After PROXYLOST the command may have run, and after PROXYDOWN it has not.
var proxyFaults = map[redis.Error]string{
	// twemproxy gives the C library's text for the fault, or "unknown" if the server hung up.
	"ERR unknown":                  "PROXYLOST",
	"ERR Connection reset by peer": "PROXYLOST",
	"ERR Connection timed out":     "PROXYLOST",
	"ERR Operation timed out":      "PROXYLOST",
	"ERR Broken pipe":              "PROXYLOST",
	"ERR No route to host":         "PROXYLOST",
	"ERR Host is unreachable":      "PROXYLOST",
	"ERR Host is down":             "PROXYLOST",
	"ERR Network is unreachable":   "PROXYLOST",
	"ERR Connection refused":       "PROXYDOWN",

	"upstream failure":        "PROXYLOST",
	"upstream protocol error": "PROXYLOST",
	"no upstream host":        "PROXYDOWN",
}

// Code returns the word in capitals that classifies a server's error, or "" if err did not come from a server.
// Redis gives the plain code ERR to some faults that we must handle differently. For two of them we make up the
// codes NONLOCAL and MAXCLIENTS.
func Code(err error) string {
	if err == nil {
		return ""
	}
	var reply redis.Error
	if !errors.As(err, &reply) {
		return ""
	}
	if code, found := proxyFaults[reply]; found {
		return code
	}
	if strings.Contains(string(reply), "to access a non local key") {
		// The key's slot began to migrate, or the script used a key of a migrating slot after deleting it.
		return "NONLOCAL"
	}
	if strings.Contains(string(reply), "while the cluster is down") {
		// With cluster-allow-reads-when-down a script starts, and is stopped at its first write.
		return "CLUSTERDOWN"
	}
	if match := wrappedCode.FindStringSubmatch(string(reply)); match != nil {
		return match[1]
	}
	if strings.HasPrefix(string(reply), "ERR max number of clients") {
		// A server that has too many clients sends this on a new connection, whatever the command was.
		return "MAXCLIENTS"
	}
	code, _, _ := strings.Cut(string(reply), " ")
	return code
}

// isPermanent reports whether trying again would only get the same refusal.
func isPermanent(err error) bool {
	switch Code(err) {
	case "":
		return isTLSRefusal(err) || errors.Is(err, errors.ErrUnsupported)
	case "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "MAXCLIENTS",
		"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "NONLOCAL", "PROXYLOST", "PROXYDOWN":
		return false
	default:
		return true
	}
}

func isTLSRefusal(err error) bool {
	var (
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		alert       *net.OpError
	)
	return errors.As(err, &certificate) || errors.As(err, &notTLS) ||
		errors.As(err, &alert) && alert.Op == "remote error"
}

// withSentinelHint names the likely cause when a server does not know a command. A Sentinel
// answers PING and accepts a login, so nothing else shows that its port was given by mistake.
func (r *Router) withSentinelHint(err error) error {
	if r.cfg.Service != "" || Code(err) != "ERR" || !strings.HasPrefix(err.Error(), "ERR unknown command") {
		return err
	}
	return fmt.Errorf("%w (if this server is a Sentinel, the URL must be like redis+sentinel://host:26379/mymaster)", err)
}

// replyCode is Code for a reply to the call itself. It returns "" for an error during the dial, such as a refused login.
func replyCode(err error) string {
	if err == nil || errors.As(err, new(*dialError)) {
		return ""
	}
	return Code(err)
}

// refusesArgs reports whether an error with this code may be caused by one of the script's keys. The same script
// might then run with fewer keys.
func refusesArgs(code string) bool {
	switch code {
	case "NOPERM", "ERR", "OOM", "CROSSSLOT", "TRYAGAIN", "NONLOCAL":
		return true
	default:
		return false
	}
}

// judgeWait reads the reply to WAIT. It returns nil if at least wanted replicas have the writes.
func judgeWait(wanted int, reply any, err error) error {
	acks, err := redis.Int(reply, err)
	switch {
	case err == nil && acks >= wanted:
		return nil
	case err == nil:
		return fmt.Errorf("%w: %d of the %d replicas asked for acknowledged the write", ErrUnavailable, acks, wanted)
	case Code(err) == "UNBLOCKED", strings.Contains(err.Error(), "WAIT cannot be used with"), !isPermanent(err):
		return unavailable(err) // the first two mean that the master has been demoted
	default:
		return fmt.Errorf("%w: the server refuses WAIT, which replica acknowledgement needs: %w", errors.ErrUnsupported, err)
	}
}

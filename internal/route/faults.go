package route

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/lualock/lualock/internal/pipe"
)

// ErrUnavailable marks a fault that may pass.
var ErrUnavailable = errors.New("the server is unavailable")

// isPermanent reports whether trying again would only get the same refusal.
func isPermanent(err error) bool {
	switch pipe.Code(err) {
	case "":
		return isTLSRefusal(err) || errors.Is(err, errors.ErrUnsupported)
	case "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "MAXCLIENTS",
		"MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "NONLOCAL":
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

// replyCode is pipe.Code for a reply to the call itself, and not to a login.
func replyCode(err error) string {
	if err == nil || errors.As(err, new(*pipe.DialError)) {
		return ""
	}
	return pipe.Code(err)
}

// refusesArgs reports whether the same script might run with fewer keys.
func refusesArgs(code string) bool {
	switch code {
	case "NOPERM", "ERR", "OOM", "CROSSSLOT", "TRYAGAIN", "NONLOCAL":
		return true
	default:
		return false
	}
}

// Acknowledged returns nil if as many replicas have the call's writes as it asked for.
func Acknowledged(c *pipe.Call) error {
	switch {
	case c.AckErr == nil && c.Acks >= c.Replicas:
		return nil
	case c.AckErr == nil:
		return fmt.Errorf("%w: %d of the %d replicas asked for acknowledged the write", ErrUnavailable, c.Acks, c.Replicas)
	case pipe.Code(c.AckErr) == "UNBLOCKED", strings.Contains(c.AckErr.Error(), "WAIT cannot be used with"), !isPermanent(c.AckErr):
		return fmt.Errorf("%w: %w", ErrUnavailable, c.AckErr) // the master has been demoted
	default:
		return fmt.Errorf("%w: the server refuses WAIT, which replica acknowledgement needs: %w", errors.ErrUnsupported, c.AckErr)
	}
}

package route

import (
	"crypto/tls"
	"errors"
	"net"

	"github.com/lualock/lualock/internal/pipe"
)

// ErrUnavailable marks a fault that may pass.
var ErrUnavailable = errors.New("the server is unavailable")

// isPermanent reports whether trying again would only get the same refusal.
func isPermanent(err error) bool {
	switch pipe.Code(err) {
	case "":
		return isTLSRefusal(err)
	case "LOADING", "BUSY", "READONLY", "MASTERDOWN", "NOREPLICAS", "MAXCLIENTS":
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
	return code == "NOPERM" || code == "ERR" || code == "OOM"
}

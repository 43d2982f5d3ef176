package pipe

import (
	"errors"
	"regexp"
	"strings"

	"github.com/gomodule/redigo/redis"
)

// The outcomes that a Pipe gives a call by itself.
var (
	ErrClosed    = errors.New("the client is closed")
	ErrAbandoned = errors.New("the call was abandoned")
	ErrTimeout   = errors.New("no answer within the command timeout")
	errSilent    = errors.New("the server stopped answering")
)

// DialError is why a connection could not be opened.
type DialError struct{ Err error }

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// Before 7.0, Redis wraps the error of a command that a script ran.
var wrappedCode = regexp.MustCompile(`^ERR Error running script .*?script: ?\d+: -?([A-Z]{3,}) `)

// Code returns the word in capitals that classifies a server's error, or ""
// if err is not the server's.
func Code(err error) string {
	if err == nil {
		return ""
	}
	var reply redis.Error
	if !errors.As(err, &reply) {
		return ""
	}
	if strings.Contains(string(reply), "cript attempted to access a non local key") {
		return "NONLOCAL" // a slot began to migrate, or a script deleted a key of one that does
	}
	if match := wrappedCode.FindStringSubmatch(string(reply)); match != nil {
		return match[1]
	}
	if strings.HasPrefix(string(reply), "ERR max number of clients") {
		return "MAXCLIENTS" // said in place of any reply, so no fault of the command
	}
	code, _, _ := strings.Cut(string(reply), " ")
	return code
}

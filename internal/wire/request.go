package wire

import (
	"crypto/sha1"
	"encoding/hex"
	"time"
)

// Script is a Lua script and the hash that the server knows it by.
type Script struct {
	// Both are strings. Converting a string to an interface allocates, so that is done once here and not for each command.
	source, hash any
}

// NewScript prepares source for requests.
func NewScript(source string) *Script {
	sum := sha1.Sum([]byte(source))
	return &Script{source: source, hash: hex.EncodeToString(sum[:])}
}

// Request is one command. It may be sent more than once, so it must be harmless to repeat.
type Request struct {
	Key     string  // chooses the server
	Node    string  // chooses it instead, for a command with no key: one of Layout.Masters
	Command string  // the command's name, unless Script is set
	Script  *Script // if set, Args are the number of keys, the keys and the arguments
	// Args must never be changed, not even after the response. An argument that
	// is a redis.Argument is worked out again each time that it is written.
	Args []any
	// Fallback, if set, returns other Args to try if the server refuses these.
	Fallback func(args []any) []any
	// Merged, if set, is a script that runs Script for several requests. It takes the keys of each request, the
	// number of requests, and then the arguments of each. It replies with one answer for each request: 1 if Script
	// gave 1, 0 if Script gave anything else, and -1 if Script failed.
	//
	// Set it only for a Script that nearly always gives 1. On a server that does not own its key, Script must not
	// give 1 and must not write.
	Merged *Script

	Scope    *Scope // if set, it can cancel the request
	Replicas int    // if positive, WAIT for this many follows the command
	Lane     Lane
	FailFast bool // a failed dial, or any second fault, is final
	Once     bool // any fault is final, and is returned as it is
	// WantedBy, unless it is zero, is when the sender will stop waiting. It decides only whether
	// and when the request leaves a busy Lane.
	WantedBy time.Time
}

// Response is the end of a request.
type Response struct {
	Reply any
	// Err is nil if there is a Reply. It matches ErrUnavailable if the fault is transient. Otherwise the fault is
	// permanent, the Router was closed (ErrClosed), or the request was cancelled.
	Err error
	// Unacknowledged is set if there is a Reply, but fewer replicas than the
	// request asked for are known to have its writes.
	Unacknowledged error
	// Connection identifies the connection that the Reply came on. Two replies with the same number are from the
	// same server process, unless there is a proxy in between.
	Connection uint64
	Attempts
}

// Attempts is what is known of the times that a request was sent.
type Attempts struct {
	// Sent is when the answered attempt was written, or just before. The server
	// cannot have run that attempt any earlier.
	Sent time.Time
	// Unanswered is when the first attempt that got no answer was written. That
	// attempt may have run, or may still run. It is zero if there was none.
	Unanswered time.Time
	// MayHaveWritten is true if an attempt ended in an error that can come
	// after a write. Redis does not undo the writes of a script that fails.
	MayHaveWritten bool
	// FellBack is true if the server refused the request's Args, and its Fallback was used.
	FellBack bool
}

// InDoubt reports whether an attempt may have changed something that the reply does not show.
func (a Attempts) InDoubt() bool { return !a.Unanswered.IsZero() || a.MayHaveWritten }

package pipe

import (
	"crypto/sha1"
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"
)

// Script is a Lua script and the hash that the server knows it by.
type Script struct {
	source, hash any // strings, boxed once instead of in every call
}

// NewScript prepares source for calls.
func NewScript(source string) *Script {
	sum := sha1.Sum([]byte(source))
	return &Script{source: source, hash: hex.EncodeToString(sum[:])}
}

// Call is one command and its outcome. It may be sent more than once, so it
// must be harmless to repeat. It has one owner at a time: whoever it was last
// handed to. Only Abandon and LastFault may be used by others.
type Call struct {
	Key     string  // chooses the server
	Node    string  // chooses it instead, for a command with no key: one of the router's masters
	Command string  // the command's name, unless Script is set
	Script  *Script // if set, Args are the number of keys, the keys and the arguments
	Args    []any
	// Fallback, if set, returns other Args to try if the server refuses these.
	Fallback func(args []any) []any

	Replicas int          // if positive, WAIT for this many follows the call
	Urgent   bool         // does not queue behind ordinary calls
	Direct   bool         // its sender only waits for it, and so may do the I/O itself
	FailFast bool         // a failed dial, or any second fault, is final
	Veto     *atomic.Bool // once true, the call is abandoned
	Deadline time.Time
	Done     func() // called once, when the outcome is final; must not block

	Reply any
	Err   error
	// Acks is how many replicas had the call's writes, and AckErr why WAIT was refused.
	Acks   int
	AckErr error
	// Sent is when the latest attempt was written, or just before.
	Sent time.Time
	// UnsureSince is the Sent of the first attempt that got no answer, and so
	// may have run or may still run. It is zero if there was none.
	UnsureSince time.Time
	// Retries counts the attempts that the server turned away.
	Retries int
	// Asking puts ASKING before the next attempt.
	Asking bool

	original   *Call  // of a copy
	room       [5]any // for Args
	copied     bool
	withSource bool
	abandoned  atomic.Bool
	lastFault  atomic.Pointer[error]
}

var calls = sync.Pool{New: func() any { return new(Call) }}

// NewCall returns a call that may be a recycled one, and needs no allocation for up to five arguments.
func NewCall(key string, script *Script, args ...any) *Call {
	c := calls.Get().(*Call)
	c.Key, c.Script, c.Args = key, script, append(c.room[:0], args...)
	return c
}

// Recycle says that the caller has finished with a call that is done. Calls
// would otherwise be half the garbage of a short hold.
func (c *Call) Recycle() {
	// A writer can still be reading the arguments of an attempt that was not
	// answered, or of a copy. An error may have come unasked.
	if c.Err == nil && c.UnsureSince.IsZero() && !c.copied {
		*c = Call{}
		calls.Put(c)
	}
}

// Abandon stops further attempts. One that is on its way still gets its answer.
func (c *Call) Abandon() { c.abandoned.Store(true) }

// Abandoned reports whether no further attempt may be made.
func (c *Call) Abandoned() bool {
	return c.abandoned.Load() || c.Veto != nil && c.Veto.Load() || c.original != nil && c.original.Abandoned()
}

// Copy returns the same request for another server. It is abandoned together with c.
func (c *Call) Copy() *Call {
	c.copied = true
	return &Call{
		Key: c.Key, Command: c.Command, Script: c.Script, Args: c.Args, Fallback: c.Fallback,
		Urgent: c.Urgent, FailFast: c.FailFast, original: c,
	}
}

// RecordFault notes why an attempt failed.
func (c *Call) RecordFault(err error) { c.lastFault.Store(&err) }

// LastFault returns what RecordFault was last given, or nil.
func (c *Call) LastFault() error {
	if err := c.lastFault.Load(); err != nil {
		return *err
	}
	return nil
}

// MarkUnsure notes that the latest attempt may have taken effect.
func (c *Call) MarkUnsure() {
	if c.UnsureSince.IsZero() {
		c.UnsureSince = c.Sent
	}
}

// command is what goes on the wire. It is a copy, because a call can pass to
// its next owner while the writer is still busy with it.
type command struct {
	name   string
	script any // the hash or the source, which precedes args
	args   []any
}

func (c *Call) command() command {
	switch {
	case c.Script == nil:
		return command{name: c.Command, args: c.Args}
	case c.withSource:
		return command{"EVAL", c.Script.source, c.Args}
	default:
		return command{"EVALSHA", c.Script.hash, c.Args}
	}
}

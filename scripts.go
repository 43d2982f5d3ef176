package lualock

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/keys"
	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/internal/route"
)

//go:generate go run ./internal/luaparts

// This file alone knows the scripts' arguments and replies. Names and tokens
// go out as plain strings, which redigo sends byte for byte.

var (
	//go:embed scripts/acquire.lua
	acquireSource string
	//go:embed scripts/extend.lua
	extendSource string
	//go:embed scripts/release.lua
	releaseSource string
	//go:embed scripts/resume.lua
	resumeSource string
	//go:embed scripts/reap.lua
	reapSource string
	//go:embed scripts/inspect.lua
	inspectSource string

	acquireScript = pipe.NewScript(acquireSource)
	extendScript  = pipe.NewScript(extendSource)
	releaseScript = pipe.NewScript(releaseSource)
	resumeScript  = pipe.NewScript(resumeSource)
	reapScript    = pipe.NewScript(reapSource)
	inspectScript = pipe.NewScript(inspectSource)
)

// millis rounds up, so that the server never keeps a lease for less than we trust it.
func millis(d time.Duration) int64 {
	return int64((d + time.Millisecond - 1) / time.Millisecond)
}

// millisUntil is an argument that is worked out each time its call is written,
// so that a call that is sent again does not reach further than the first.
type millisUntil struct {
	end         time.Time
	least, most time.Duration
}

func (m millisUntil) RedisArg() any { return millis(min(max(time.Until(m.end), m.least), m.most)) }

// withoutQueue is the fallback of a call whose second key, the queue, cannot be
// used: an ACL forbids it, it is in another slot, or its slot is migrating.
func withoutQueue(args []any) []any {
	if args[0] == 2 {
		return append([]any{1, args[1]}, args[3:]...)
	}
	return append([]any{args[0], args[1], args[1]}, args[3:]...) // the fence key keeps its position
}

func limitArg(t *terms) any {
	if !t.shared {
		return ""
	}
	return t.limit
}

func unexpected(reply any) error {
	return fmt.Errorf("unexpected reply from the server: %.100q", fmt.Sprint(reply))
}

// setCall takes a free lock at less cost to the server than a script. A refusal
// proves nothing: the holder may be this token, if the call was sent twice.
func setCall(name string, token Token, ttl time.Duration) *pipe.Call {
	call := pipe.NewCall(name, nil, name, string(token), "NX", "PX", millis(ttl))
	call.Command = "SET"
	return call
}

func acquireCall(name string, token Token, t *terms, p *place) *pipe.Call {
	args := append(make([]any, 0, 10), 2, name, keys.Queue(name))
	if t.fence {
		args[0], args = 3, append(args, keys.Fence(name))
	}
	args = append(args, string(token), millis(t.firstLease()), limitArg(t))
	if p != nil && !t.quorum {
		args = append(args, millis(placeLease), p.channel, p.message)
	}
	return &pipe.Call{Key: name, Script: acquireScript, Args: args, Replicas: t.replicas, Fallback: withoutQueue}
}

// verdict is the reply of acquire.lua.
type verdict struct {
	granted bool
	fence   int64

	holder   Holder
	queued   bool
	askAgain bool // nobody holds the lock, and the script has not got through the dead waiters yet
}

func parseVerdict(reply any) (v verdict, err error) {
	fields, err := redis.Values(reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, &v.granted)
	}
	switch {
	case err != nil:
	case !v.granted:
		if v.holder, fields, err = scanHolder(fields); err == nil {
			_, err = redis.Scan(fields, &v.queued)
		}
		v.askAgain = v.holder == Holder{}
	case len(fields) > 0:
		_, err = redis.Scan(fields, &v.fence)
	}
	if err != nil {
		return verdict{}, unexpected(reply)
	}
	return v, nil
}

func scanHolder(fields []any) (h Holder, rest []any, err error) {
	var token string
	var left int64
	rest, err = redis.Scan(fields, &token, &left)
	return Holder{Token: Token(token), Remaining: time.Duration(left) * time.Millisecond}, rest, err
}

// extendCall asks for ttl, cut short at holdEnd unless that is zero.
func extendCall(name string, token Token, ttl time.Duration, holdEnd time.Time) *pipe.Call {
	var lease any = millis(ttl)
	if !holdEnd.IsZero() {
		lease = millisUntil{holdEnd, time.Millisecond, ttl}
	}
	return pipe.NewCall(name, extendScript, 1, name, string(token), lease)
}

// releaseCall leaves the lock taken until keepUntil, unless that is zero.
func releaseCall(name string, token Token, keepUntil time.Time) *pipe.Call {
	call := pipe.NewCall(name, releaseScript, 2, name, keys.Queue(name), string(token))
	if !keepUntil.IsZero() {
		call.Args = append(call.Args, millisUntil{keepUntil, 0, maxTTL})
	}
	call.Fallback = withoutQueue
	return call
}

// ownerReply reads the outcome of extend.lua or release.lua. It is errNotOwner for 0.
func ownerReply(call *pipe.Call) error {
	switch {
	case call.Err != nil:
		return call.Err
	case call.Reply == int64(1):
		return route.Acknowledged(call)
	case call.Reply == int64(0):
		return errNotOwner
	default:
		return unexpected(call.Reply)
	}
}

func resumeCall(name string, old, token Token, t *terms) *pipe.Call {
	args := []any{1, name}
	if t.fence {
		args = []any{2, name, keys.Fence(name)}
	}
	args = append(args, string(token), millis(t.ttl), string(old), limitArg(t))
	return &pipe.Call{Key: name, Script: resumeScript, Args: args, Replicas: t.replicas}
}

func parseResumed(reply any) (fence int64, err error) {
	fields, err := redis.Int64s(reply, nil)
	switch {
	case err != nil || len(fields) == 0:
		return 0, unexpected(reply)
	case fields[0] == 0:
		return 0, errNotOwner
	case fields[0] != 1:
		return 0, invalid("the token's hold has another limit, or is shared and so cannot have a fence")
	case len(fields) > 1:
		return fields[1], nil
	default:
		return 0, nil
	}
}

// reapCall replies 1 if it has deleted the key.
func reapCall(name string, value Token, passed time.Time) *pipe.Call {
	return pipe.NewCall(name, reapScript, 1, name, string(value), passed.UnixMilli())
}

func inspectCall(name string) *pipe.Call {
	return &pipe.Call{Key: name, Script: inspectScript, Args: []any{2, name, keys.Queue(name)}, Fallback: withoutQueue}
}

func parseState(reply any) (s State, err error) {
	fields, err := redis.Values(reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, &s.Shared, &s.Waiters)
	}
	for err == nil && len(fields) > 0 {
		var h Holder
		h, fields, err = scanHolder(fields)
		s.Holders = append(s.Holders, h)
	}
	if err != nil {
		return State{}, unexpected(reply)
	}
	return s, nil
}

// answerOf reduces one server's reply to its vote in a quorum.
func answerOf(call *pipe.Call) answer {
	switch call.Script {
	case acquireScript, resumeScript:
		fields, _ := call.Reply.([]any)
		return answer{yes: len(fields) > 0 && fields[0] == int64(1)}
	case extendScript:
		return answer{yes: call.Reply == int64(1)}
	case releaseScript:
		return answer{yes: call.Reply == int64(1) || !call.UnsureSince.IsZero()}
	case inspectScript:
		if state, err := parseState(call.Reply); err == nil && len(state.Holders) > 0 {
			return answer{true, state.Holders[0].Token}
		}
		return answer{}
	default:
		return answer{yes: true}
	}
}

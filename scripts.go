package lualock

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/pipe"
)

// This file alone knows the scripts' arguments and replies. Names and tokens
// go out as plain strings, which redigo sends byte for byte.

var (
	//go:embed scripts/acquire.lua
	acquireSource string
	//go:embed scripts/extend.lua
	extendSource string
	//go:embed scripts/release.lua
	releaseSource string
	//go:embed scripts/inspect.lua
	inspectSource string

	acquireScript = pipe.NewScript(acquireSource)
	extendScript  = pipe.NewScript(extendSource)
	releaseScript = pipe.NewScript(releaseSource)
	inspectScript = pipe.NewScript(inspectSource)
)

// millis rounds up, so that the server never keeps a lease for less than we trust it.
func millis(d time.Duration) int64 {
	return int64((d + time.Millisecond - 1) / time.Millisecond)
}

func unexpected(reply any) error {
	return fmt.Errorf("unexpected reply from the server: %.100q", fmt.Sprint(reply))
}

// setCall takes a free lock at less cost to the server than a script. A refusal
// proves nothing: the holder may be this token, if the call was sent twice.
func setCall(name string, token Token, ttl time.Duration) *pipe.Call {
	return &pipe.Call{Key: name, Command: "SET", Args: []any{name, string(token), "NX", "PX", millis(ttl)}}
}

func acquireCall(name string, token Token, ttl time.Duration) *pipe.Call {
	return &pipe.Call{Key: name, Script: acquireScript, Args: []any{1, name, string(token), millis(ttl)}}
}

// verdict is the reply of acquire.lua.
type verdict struct {
	granted bool
	holder  Holder
}

func parseVerdict(reply any) (v verdict, err error) {
	fields, err := redis.Values(reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, &v.granted)
	}
	if err == nil && !v.granted {
		v.holder, _, err = scanHolder(fields)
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

func extendCall(name string, token Token, ttl time.Duration) *pipe.Call {
	return &pipe.Call{Key: name, Script: extendScript, Args: []any{1, name, string(token), millis(ttl)}}
}

func releaseCall(name string, token Token) *pipe.Call {
	return &pipe.Call{Key: name, Script: releaseScript, Args: []any{1, name, string(token)}}
}

// ownerReply reads the outcome of extend.lua or release.lua. It is errNotOwner for 0.
func ownerReply(call *pipe.Call) error {
	switch {
	case call.Err != nil:
		return call.Err
	case call.Reply == int64(1):
		return nil
	case call.Reply == int64(0):
		return errNotOwner
	default:
		return unexpected(call.Reply)
	}
}

func inspectCall(name string) *pipe.Call {
	return &pipe.Call{Key: name, Script: inspectScript, Args: []any{1, name}}
}

func parseState(reply any) (s State, err error) {
	fields, err := redis.Values(reply, nil)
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

// Package keyspace walks the keys that match a pattern, on every master, a batch
// at a time and in memory that does not grow with their number.
package keyspace

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/pipe"
)

// Servers is a route.Router.
type Servers interface {
	Send(*pipe.Call)
	Masters(context.Context) ([]string, error)
}

// Exchange pipelines the calls and waits until each has its outcome. It fails only
// if ctx ends first, and the calls may then not be read.
func Exchange(ctx context.Context, servers Servers, calls ...*pipe.Call) error {
	if ctx.Err() != nil || len(calls) == 0 {
		return ctx.Err()
	}
	var waiting atomic.Int64
	waiting.Store(int64(len(calls)))
	finished := make(chan struct{})
	done := func() {
		if waiting.Add(-1) == 0 {
			close(finished)
		}
	}
	for _, call := range calls {
		call.Done = done
		servers.Send(call)
	}
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Settle is Exchange for writes. It cannot be interrupted, so that each one is
// accounted for, and takes at most one command timeout.
func Settle(servers Servers, calls ...*pipe.Call) {
	_ = Exchange(context.Background(), servers, calls...)
}

// Command returns a call that is routed by its key.
func Command(name, key string, args ...any) *pipe.Call {
	return &pipe.Call{Key: key, Command: name, Args: append([]any{key}, args...)}
}

func ask(ctx context.Context, servers Servers, node, command string, args ...any) (any, error) {
	call := &pipe.Call{Node: node, Command: command, Args: args}
	if err := Exchange(ctx, servers, call); err != nil {
		return nil, err
	}
	return call.Reply, call.Err
}

func clock(ctx context.Context, servers Servers, node string) (time.Time, error) {
	parts, err := redis.Int64s(ask(ctx, servers, node, "TIME"))
	if err == nil && len(parts) != 2 {
		err = fmt.Errorf("unexpected reply %v", parts)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the server's clock: %w", err)
	}
	return time.UnixMilli(parts[0]*1000 + parts[1]/1000), nil
}

// EvictionPolicy returns a master's maxmemory-policy, or "" if it does not say.
func EvictionPolicy(ctx context.Context, servers Servers, node string) (string, error) {
	info, err := redis.String(ask(ctx, servers, node, "INFO", "memory"))
	_, rest, _ := strings.Cut(info, "\nmaxmemory_policy:")
	policy, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(policy), err
}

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

	"github.com/lualock/lualock/internal/wire"
)

// Servers is what a scan needs of a [wire.Router].
type Servers interface {
	Start(wire.Request, func(wire.Response))
	Layout(context.Context) (wire.Layout, error)
}

// Exchange pipelines the requests and returns their responses, in the same order.
// It fails only if ctx ends first.
func Exchange(ctx context.Context, servers Servers, requests ...wire.Request) ([]wire.Response, error) {
	if ctx.Err() != nil || len(requests) == 0 {
		return nil, ctx.Err()
	}
	responses := make([]wire.Response, len(requests))
	var waiting atomic.Int64
	waiting.Store(int64(len(requests)))
	finished := make(chan struct{})
	for i, request := range requests {
		servers.Start(request, func(response wire.Response) {
			responses[i] = response
			if waiting.Add(-1) == 0 {
				close(finished)
			}
		})
	}
	select {
	case <-finished:
		return responses, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Settle is Exchange for requests that change keys. It cannot be interrupted, so
// that each change is accounted for. It takes at most one command timeout.
func Settle(servers Servers, requests ...wire.Request) []wire.Response {
	responses, _ := Exchange(context.Background(), servers, requests...)
	return responses
}

// Command returns a request that is routed by its key.
func Command(name, key string, args ...any) wire.Request {
	return wire.Request{Key: key, Command: name, Args: append([]any{key}, args...)}
}

func ask(ctx context.Context, servers Servers, node, command string, args ...any) (any, error) {
	responses, err := Exchange(ctx, servers, wire.Request{Node: node, Command: command, Args: args})
	if err != nil {
		return nil, err
	}
	return responses[0].Reply, responses[0].Err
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

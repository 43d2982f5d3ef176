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

// Pipeline sends all the requests without waiting for replies, and returns their responses in the same order. It
// fails only if ctx ends first.
func Pipeline(ctx context.Context, servers Servers, requests ...wire.Request) ([]wire.Response, error) {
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

// PipelineChanges is Pipeline for requests that change keys. It cannot be interrupted, so that the caller learns the
// outcome of every change. It takes at most one command timeout.
func PipelineChanges(servers Servers, requests ...wire.Request) []wire.Response {
	responses, _ := Pipeline(context.Background(), servers, requests...)
	return responses
}

// Command returns a request that is routed by its key.
func Command(name, key string, args ...any) wire.Request {
	return wire.Request{Key: key, Command: name, Args: append([]any{key}, args...)}
}

func askNode(ctx context.Context, servers Servers, node, command string, args ...any) wire.Response {
	responses, err := Pipeline(ctx, servers, wire.Request{Node: node, Command: command, Args: args})
	if err != nil {
		return wire.Response{Err: err}
	}
	return responses[0]
}

func serverTime(ctx context.Context, servers Servers, node string) (time.Time, error) {
	response := askNode(ctx, servers, node, "TIME")
	parts, err := redis.Int64s(response.Reply, response.Err)
	if err == nil && len(parts) != 2 {
		err = fmt.Errorf("unexpected reply %v", parts)
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the server's clock: %w", err)
	}
	return time.UnixMilli(parts[0]*1000 + parts[1]/1000), nil
}

// Info returns one field of a master's INFO, or "" if it does not have that.
func Info(ctx context.Context, servers Servers, node, section, field string) (string, error) {
	response := askNode(ctx, servers, node, "INFO", section)
	info, err := redis.String(response.Reply, response.Err)
	_, rest, _ := strings.Cut(info, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value), err
}

package keyspace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/protocol/legacy"
	"github.com/lualock/lualock/internal/wire"
)

// MaxValueBytes is as much of a value as is ever fetched.
const MaxValueBytes = 1024

// What Key.TTL holds in place of milliseconds. The first two are PTTL's own.
const (
	NoTTL  = -1
	Gone   = -2
	Denied = -3 // the ACL hides the key, as one for a prefix does with a serialized name
)

// Key is what is known of a key. The fields after TTL are read only if it has NoTTL.
type Key struct {
	Name   string
	TTL    int64
	Type   string
	Value  string // of a string: its first MaxValueBytes
	Length int    // of the whole value
}

// Batch is some keys of one master.
type Batch struct {
	Keys []Key
	Now  time.Time // on that master's clock, after they were read
}

// read uses no script, so that a user who may only read can audit.
func read(ctx context.Context, servers Servers, node string, names []string) (Batch, error) {
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i].Name = name
	}
	for _, step := range []step{readTTL, readValue, readDetail} {
		if err := readEach(ctx, servers, keys, step); err != nil {
			return Batch{}, err
		}
	}
	now, err := clock(ctx, servers, node)
	return Batch{slices.DeleteFunc(keys, func(k Key) bool { return k.TTL == Gone }), now}, err
}

// step is one round of reading. It returns what to ask about a key, and the
// function that takes in the response. That function is nil if there is nothing to ask.
type step func(*Key) (wire.Request, func(wire.Response) error)

// readEach pipelines one step for all keys.
func readEach(ctx context.Context, servers Servers, keys []Key, step step) error {
	requests, takers := make([]wire.Request, 0, len(keys)), make([]func(wire.Response) error, 0, len(keys))
	for i := range keys {
		if request, take := step(&keys[i]); take != nil {
			requests, takers = append(requests, request), append(takers, take)
		}
	}
	responses, err := Exchange(ctx, servers, requests...)
	if err != nil {
		return err
	}
	for i, take := range takers {
		if err := take(responses[i]); err != nil {
			return fmt.Errorf("read %v: %w", text.Bytes(requests[i].Key), err)
		}
	}
	return nil
}

func readTTL(k *Key) (wire.Request, func(wire.Response) error) {
	return Command("PTTL", k.Name), func(r wire.Response) (err error) {
		if _, isJava := legacy.JavaStringBytes(k.Name); isJava && wire.Code(r.Err) == "NOPERM" {
			k.TTL = Denied
			return nil
		}
		k.TTL, err = redis.Int64(r.Reply, r.Err)
		return err
	}
}

func readValue(k *Key) (wire.Request, func(wire.Response) error) {
	if k.TTL != NoTTL {
		return wire.Request{}, nil
	}
	return Command("GETRANGE", k.Name, 0, MaxValueBytes-1), func(r wire.Response) (err error) {
		if wire.Code(r.Err) == "WRONGTYPE" {
			return nil
		}
		k.Value, err = redis.String(r.Reply, r.Err)
		k.Type, k.Length = "string", len(k.Value)
		return err
	}
}

// readDetail settles what GETRANGE left open.
func readDetail(k *Key) (wire.Request, func(wire.Response) error) {
	switch {
	case k.TTL != NoTTL:
	case k.Type == "":
		return Command("TYPE", k.Name), func(r wire.Response) (err error) {
			if k.Type, err = redis.String(r.Reply, r.Err); k.Type == "none" || k.Type == "string" {
				k.TTL = Gone // a string here has replaced the key that we saw
			}
			return err
		}
	case k.Length == 0:
		return readTTL(k) // a key that has just gone reads as empty too
	case k.Length == MaxValueBytes:
		return Command("STRLEN", k.Name), func(r wire.Response) (err error) {
			if k.Length, err = redis.Int(r.Reply, r.Err); k.Length < MaxValueBytes {
				k.TTL = Gone
			}
			return err
		}
	}
	return wire.Request{}, nil
}

// TTLs returns what Key.TTL would hold for each name.
func TTLs(ctx context.Context, servers Servers, names []string) ([]int64, error) {
	requests := make([]wire.Request, len(names))
	for i, name := range names {
		requests[i] = Command("PTTL", name)
	}
	responses, err := Exchange(ctx, servers, requests...)
	if err != nil {
		return nil, err
	}
	ttls := make([]int64, len(names))
	for i, r := range responses {
		if ttls[i], err = redis.Int64(r.Reply, r.Err); wire.Code(err) == "NOPERM" {
			ttls[i] = Denied
		} else if err != nil {
			return nil, fmt.Errorf("read %v: %w", text.Bytes(names[i]), err)
		}
	}
	return ttls, nil
}

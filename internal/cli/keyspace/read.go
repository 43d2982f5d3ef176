package keyspace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/legacy"
	"github.com/lualock/lualock/internal/pipe"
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
	for _, step := range []func(*Key) (*pipe.Call, func() error){readTTL, readValue, readDetail} {
		if err := readEach(ctx, servers, keys, step); err != nil {
			return Batch{}, err
		}
	}
	now, err := clock(ctx, servers, node)
	return Batch{slices.DeleteFunc(keys, func(k Key) bool { return k.TTL == Gone }), now}, err
}

// readEach pipelines a step for all keys. The step returns its call, or nil for
// none, and the function that takes in the reply.
func readEach(ctx context.Context, servers Servers, keys []Key, step func(*Key) (*pipe.Call, func() error)) error {
	calls, takers := make([]*pipe.Call, 0, len(keys)), make([]func() error, 0, len(keys))
	for i := range keys {
		if call, take := step(&keys[i]); call != nil {
			calls, takers = append(calls, call), append(takers, take)
		}
	}
	if err := Exchange(ctx, servers, calls...); err != nil {
		return err
	}
	for i, take := range takers {
		if err := take(); err != nil {
			return fmt.Errorf("read %v: %w", text.Bytes(calls[i].Key), err)
		}
	}
	return nil
}

func readTTL(k *Key) (*pipe.Call, func() error) {
	call := Command("PTTL", k.Name)
	return call, func() (err error) {
		if _, isJava := legacy.JavaStringBytes(k.Name); isJava && pipe.Code(call.Err) == "NOPERM" {
			k.TTL = Denied
			return nil
		}
		k.TTL, err = redis.Int64(call.Reply, call.Err)
		return err
	}
}

func readValue(k *Key) (*pipe.Call, func() error) {
	if k.TTL != NoTTL {
		return nil, nil
	}
	call := Command("GETRANGE", k.Name, 0, MaxValueBytes-1)
	return call, func() (err error) {
		if pipe.Code(call.Err) == "WRONGTYPE" {
			return nil
		}
		k.Value, err = redis.String(call.Reply, call.Err)
		k.Type, k.Length = "string", len(k.Value)
		return err
	}
}

// readDetail settles what GETRANGE left open.
func readDetail(k *Key) (*pipe.Call, func() error) {
	switch {
	case k.TTL != NoTTL:
	case k.Type == "":
		call := Command("TYPE", k.Name)
		return call, func() (err error) {
			if k.Type, err = redis.String(call.Reply, call.Err); k.Type == "none" || k.Type == "string" {
				k.TTL = Gone // a string here has replaced the key that we saw
			}
			return err
		}
	case k.Length == 0:
		return readTTL(k) // a key that has just gone reads as empty too
	case k.Length == MaxValueBytes:
		call := Command("STRLEN", k.Name)
		return call, func() (err error) {
			if k.Length, err = redis.Int(call.Reply, call.Err); k.Length < MaxValueBytes {
				k.TTL = Gone
			}
			return err
		}
	}
	return nil, nil
}

// TTLs returns what Key.TTL would hold for each name.
func TTLs(ctx context.Context, servers Servers, names []string) ([]int64, error) {
	calls := make([]*pipe.Call, len(names))
	for i, name := range names {
		calls[i] = Command("PTTL", name)
	}
	if err := Exchange(ctx, servers, calls...); err != nil {
		return nil, err
	}
	ttls := make([]int64, len(names))
	for i, call := range calls {
		var err error
		if ttls[i], err = redis.Int64(call.Reply, call.Err); pipe.Code(err) == "NOPERM" {
			ttls[i] = Denied
		} else if err != nil {
			return nil, fmt.Errorf("read %v: %w", text.Bytes(call.Key), err)
		}
	}
	return ttls, nil
}

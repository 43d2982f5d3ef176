package keyspace

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/libraries"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/wire"
)

const (
	// MaxValueBytes is the most that is ever fetched of one value.
	MaxValueBytes = 1024
	// sampleBytes is enough of a value to recognize which library wrote it.
	sampleBytes = 256
	// maxFields is the size of the largest hash whose field names are fetched.
	maxFields = 128
)

// These are the special values of Key.TTL. PTTL itself returns the first two.
const (
	NoTTL  = -1
	Gone   = -2
	Denied = -3 // the ACL hides the key; a rule for a prefix does not cover a serialized name
)

// Key is what was read about one key. For a key that has a TTL, the fields after TTL are read only with Reader.EveryKey.
type Key struct {
	Name   string
	TTL    int64
	Type   string
	Value  string   // of a string: its first MaxValueBytes, or fewer if it has a TTL
	Length int      // of a string with NoTTL, in bytes; of a hash whose Fields may be read, in fields
	Fields []string // of a hash; nil if they may not be read, and empty if there are too many
}

// Library reports which lock library wrote the key, if it is one that we know.
func (k Key) Library() (libraries.Match, bool) {
	return libraries.Recognize(libraries.Key{Name: k.Name, Type: k.Type, Value: k.Value, Fields: k.Fields})
}

// IsUnreadHash reports whether Library might have known the key, had its fields been read.
func (k Key) IsUnreadHash() bool { return k.Type == "hash" && k.Fields == nil }

// Batch is some keys of one master.
type Batch struct {
	Keys []Key
	Now  time.Time // on that master's clock, after they were read
}

// Reader reads keys. It uses no script, so that a user who may only read can audit.
type Reader struct {
	Servers Servers
	// EveryKey also looks into the keys that have a TTL.
	EveryKey bool
	// Hashes also fetches the field names of small hashes, but never their values.
	Hashes bool
}

// Read returns those of the keys that still exist.
func (r Reader) Read(ctx context.Context, names []string) ([]Key, error) {
	return r.read(ctx, names, readTTL, r.readValue, r.readDetail)
}

// ReadTypes is like Read, but fills in only Type and Fields. It reads no string values, because a user who may only
// run list is not allowed to.
func (r Reader) ReadTypes(ctx context.Context, names []string) ([]Key, error) {
	return r.read(ctx, names, readType)
}

func (r Reader) read(ctx context.Context, names []string, steps ...step) ([]Key, error) {
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i].Name = name
	}
	if r.Hashes {
		steps = append(steps, countFields, readFields)
	}
	for _, step := range steps {
		if err := readEach(ctx, r.Servers, keys, step); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(keys, func(k Key) bool { return k.TTL == Gone }), nil
}

func (r Reader) looksInto(k *Key) bool { return k.TTL == NoTTL || r.EveryKey && k.TTL >= 0 }

// step is one round of reading. It returns the request to send for a key, and the function that handles the response.
// That function is nil if the key needs no request in this round.
type step func(*Key) (wire.Request, func(wire.Response) error)

// readEach pipelines one step for all keys.
func readEach(ctx context.Context, servers Servers, keys []Key, step step) error {
	requests, handlers := make([]wire.Request, 0, len(keys)), make([]func(wire.Response) error, 0, len(keys))
	for i := range keys {
		if request, handle := step(&keys[i]); handle != nil {
			requests, handlers = append(requests, request), append(handlers, handle)
		}
	}
	responses, err := Pipeline(ctx, servers, requests...)
	if err != nil {
		return err
	}
	for i, handle := range handlers {
		if err := handle(responses[i]); err != nil {
			return fmt.Errorf("read %v: %w", text.Bytes(requests[i].Key), err)
		}
	}
	return nil
}

func readTTL(k *Key) (wire.Request, func(wire.Response) error) {
	return Command("PTTL", k.Name), func(r wire.Response) (err error) {
		if wire.Code(r.Err) == "NOPERM" && isWrapped(k.Name) {
			k.TTL = Denied
			return nil
		}
		k.TTL, err = redis.Int64(r.Reply, r.Err)
		return err
	}
}

func (r Reader) readValue(k *Key) (wire.Request, func(wire.Response) error) {
	if !r.looksInto(k) {
		return wire.Request{}, nil
	}
	size := sampleBytes
	if k.TTL == NoTTL {
		size = MaxValueBytes
	}
	return Command("GETRANGE", k.Name, 0, size-1), func(r wire.Response) (err error) {
		if wire.Code(r.Err) == "WRONGTYPE" {
			return nil
		}
		k.Value, err = redis.String(r.Reply, r.Err)
		k.Type, k.Length = "string", len(k.Value)
		return err
	}
}

// readDetail asks for what GETRANGE could not tell: the type of a key that is not a string, the length of a long
// value, or whether an empty value means that the key is gone.
func (r Reader) readDetail(k *Key) (wire.Request, func(wire.Response) error) {
	switch {
	case !r.looksInto(k):
	case k.Type == "":
		return readType(k)
	case k.TTL != NoTTL:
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

// readType is for a key that was not a string a moment ago. If it is a string now, it has been replaced, and so the
// key that we saw counts as gone.
func readType(k *Key) (wire.Request, func(wire.Response) error) {
	return Command("TYPE", k.Name), func(r wire.Response) (err error) {
		if k.Type, err = redis.String(r.Reply, r.Err); k.Type == "none" || k.Type == "string" {
			k.TTL = Gone
		}
		return err
	}
}

// We read a hash's fields only to recognize its library. So it is not a failure if the user may not read them, or if
// the key has changed its type in the meantime. The fields then stay unread.

func countFields(k *Key) (wire.Request, func(wire.Response) error) {
	if k.Type != "hash" {
		return wire.Request{}, nil
	}
	return Command("HLEN", k.Name), func(r wire.Response) (err error) {
		if k.Length, err = redis.Int(r.Reply, r.Err); k.Length > maxFields {
			k.Fields = []string{}
		}
		return unlessRefused(err)
	}
}

func readFields(k *Key) (wire.Request, func(wire.Response) error) {
	if !k.IsUnreadHash() || k.Length == 0 {
		return wire.Request{}, nil
	}
	return Command("HKEYS", k.Name), func(r wire.Response) (err error) {
		k.Fields, err = redis.Strings(r.Reply, r.Err)
		return unlessRefused(err)
	}
}

func unlessRefused(err error) error {
	if code := wire.Code(err); code == "NOPERM" || code == "WRONGTYPE" {
		return nil
	}
	return err
}

// TTLs returns what Key.TTL would hold for each name.
func TTLs(ctx context.Context, servers Servers, names []string) ([]int64, error) {
	requests := make([]wire.Request, len(names))
	for i, name := range names {
		requests[i] = Command("PTTL", name)
	}
	responses, err := Pipeline(ctx, servers, requests...)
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

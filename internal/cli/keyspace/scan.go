package keyspace

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/protocol/legacy"
)

// scanCount keeps one SCAN to about a millisecond of the server's time.
const scanCount = 1000

// Scan is a walk over the keys that match Pattern. It leaves out the companions of locks.
type Scan struct {
	Servers Servers
	Pattern Pattern
	// Progress, if set, is told after each SCAN how many keys have matched so far.
	Progress func(matched int)
}

// Names visits the names that match as they stand, in batches.
func (s Scan) Names(ctx context.Context, visit func(names []string) error) error {
	all := pass{s.Pattern.String(), func(string) bool { return true }}
	return s.walk(ctx, []pass{all}, func(_ string, names []string) error { return visit(names) })
}

// Keys reads and visits the keys that match as they stand, and then those whose
// Java-serialized name matches once decoded. A key that does both is visited once.
func (s Scan) Keys(ctx context.Context, visit func(Batch) error) error {
	decodedMatches := func(key string) bool {
		name, isJava := legacy.DecodeName(key)
		return isJava && s.Pattern.matches(name)
	}
	passes := []pass{
		{s.Pattern.String(), func(key string) bool { return !decodedMatches(key) }},
		{s.Pattern.java(), decodedMatches},
	}
	return s.walk(ctx, passes, func(node string, names []string) error {
		batch, err := read(ctx, s.Servers, node, names)
		if err != nil {
			return err
		}
		return visit(batch)
	})
}

// pass is one SCAN from start to end.
type pass struct {
	glob  string
	wants func(key string) bool
}

func (s Scan) walk(ctx context.Context, passes []pass, visit func(node string, names []string) error) error {
	layout, err := s.Servers.Layout(ctx)
	if err != nil {
		return fmt.Errorf("find the masters: %w", err)
	}
	matched, seen := 0, newRecent()
	for _, node := range layout.Masters {
		for _, pass := range passes {
			for cursor, more := "0", true; more; more = cursor != "0" {
				var names []string
				if cursor, names, err = s.page(ctx, node, cursor, pass.glob); err != nil {
					return err
				}
				names = slices.DeleteFunc(names, func(key string) bool {
					return !pass.wants(key) || protocol.IsCompanion(key) || seen.repeats(key)
				})
				if len(names) > 0 {
					if err := visit(node, names); err != nil {
						return err
					}
				}
				if matched += len(names); s.Progress != nil {
					s.Progress(matched)
				}
			}
		}
	}
	return nil
}

func (s Scan) page(ctx context.Context, node, cursor, glob string) (next string, names []string, err error) {
	reply, err := redis.Values(ask(ctx, s.Servers, node, "SCAN", cursor, "MATCH", glob, "COUNT", scanCount))
	if err == nil {
		_, err = redis.Scan(reply, &next, &names)
	}
	if err != nil {
		return "", nil, fmt.Errorf("scan: %w", err)
	}
	return next, names, nil
}

// recent remembers at least the last recentKeys keys of one walk, which owns it.
// SCAN repeats keys when the server's table shrinks, and they are those just
// behind the cursor, so there is no need to remember them all.
type recent struct {
	seed         maphash.Seed
	newer, older map[uint64]struct{}
}

const recentKeys = 100_000

func newRecent() *recent {
	return &recent{maphash.MakeSeed(), map[uint64]struct{}{}, map[uint64]struct{}{}}
}

// repeats records key, and reports whether it was there already.
func (r *recent) repeats(key string) bool {
	if len(r.newer) == recentKeys {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	hash := maphash.String(r.seed, key)
	_, inNewer := r.newer[hash]
	_, inOlder := r.older[hash]
	r.newer[hash] = struct{}{}
	return inNewer || inOlder
}

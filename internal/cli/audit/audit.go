// Package audit finds lock keys that will never go by themselves, and clears them.
package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/protocol/legacy"
	"github.com/lualock/lualock/internal/wire"
)

// Kind is a kind of finding. A key with no TTL is of exactly one of the first
// four, and any key may be a JavaName as well.
type Kind string

// The kinds, as --json names them.
const (
	Overdue   Kind = "overdue"    // its stored time has passed
	NotDue    Kind = "not_due"    // its stored time is still to come
	NoTime    Kind = "no_time"    // a string that stores no time
	OtherType Kind = "other_type" // not a string
	JavaName  Kind = "java_name"  // its name went through Java's serializer
)

// Kinds lists every Kind, in the order of a report.
var Kinds = []Kind{Overdue, NotDue, NoTime, OtherType, JavaName}

const maxExamples = 3

// Example shows one key. It leaves out the value, which may be anybody's data.
type Example struct {
	Key         text.Bytes  `json:"key"`
	DecodedName *text.Bytes `json:"decoded_name,omitempty"`
	TTLMS       int64       `json:"ttl_ms"` // or keyspace.NoTTL or keyspace.Denied
	Type        string      `json:"type,omitempty"`
	StoredTime  *time.Time  `json:"stored_time,omitempty"`
	OverdueMS   *int64      `json:"overdue_ms,omitempty"`  // negative if it is not due
	TwinTTLMS   *int64      `json:"twin_ttl_ms,omitempty"` // of the key at DecodedName, if there is one
}

// Finding is the keys of one Kind.
type Finding struct {
	Count    int       `json:"count"`
	Examples []Example `json:"examples"`
}

// Report is what an audit has seen.
type Report struct {
	Matched      int               `json:"matched"`
	NoTTL        int               `json:"no_ttl"`
	JavaTwins    int               `json:"java_twins"` // serialized names whose plain name is a key too
	MaxOverdueMS int64             `json:"max_overdue_ms"`
	Findings     map[Kind]*Finding `json:"findings"`
	Warnings     []string          `json:"warnings"`
	Notes        []string          `json:"notes"`

	denied int
}

// Clean reports whether there are no findings.
func (r *Report) Clean() bool { return r.NoTTL == 0 && r.Findings[JavaName].Count == 0 }

// Run audits the keys of scan, and writes nothing. After an error, the report
// holds what was seen until then.
func Run(ctx context.Context, scan keyspace.Scan) (*Report, error) {
	r := &Report{Findings: map[Kind]*Finding{}, Warnings: []string{}, Notes: []string{}}
	for _, kind := range Kinds {
		r.Findings[kind] = &Finding{Examples: []Example{}}
	}
	if err := r.checkEviction(ctx, scan.Servers); err != nil {
		return r, err
	}
	err := scan.Keys(ctx, func(batch keyspace.Batch) error {
		r.addLeaks(batch)
		return r.addJavaNames(ctx, scan.Servers, batch)
	})
	if r.denied > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("this user may not read %d of the serialized names, so their TTLs and values are unknown", r.denied))
	}
	return r, err
}

// classify returns "" for a key that is not known to lack a TTL.
func classify(key keyspace.Key, now time.Time) (kind Kind, stored time.Time) {
	if key.TTL != keyspace.NoTTL {
		return "", stored
	}
	stored, readable := legacy.Expiry(key.Value)
	switch {
	case key.Type != "string":
		return OtherType, stored
	case !readable:
		return NoTime, stored
	case now.After(stored):
		return Overdue, stored
	default:
		return NotDue, stored
	}
}

func newExample(key keyspace.Key, now time.Time) Example {
	e := Example{Key: text.Bytes(key.Name), TTLMS: key.TTL, Type: key.Type}
	if name, isJava := legacy.DecodeName(key.Name); isJava {
		e.DecodedName = (*text.Bytes)(&name)
	}
	if stored, readable := legacy.Expiry(key.Value); readable {
		stored, overdue := stored.UTC(), now.UnixMilli()-stored.UnixMilli()
		e.StoredTime, e.OverdueMS = &stored, &overdue
	}
	return e
}

func (f *Finding) add(key keyspace.Key, now time.Time) {
	if f.Count++; len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, newExample(key, now))
	}
}

func (r *Report) addLeaks(batch keyspace.Batch) {
	r.Matched += len(batch.Keys)
	for _, key := range batch.Keys {
		kind, stored := classify(key, batch.Now)
		if kind == Overdue {
			r.MaxOverdueMS = max(r.MaxOverdueMS, batch.Now.Sub(stored).Milliseconds())
		}
		if kind != "" {
			r.NoTTL++
			r.Findings[kind].add(key, batch.Now)
		}
	}
}

func (r *Report) addJavaNames(ctx context.Context, servers keyspace.Servers, batch keyspace.Batch) error {
	var serialized []keyspace.Key
	var plain []string
	for _, key := range batch.Keys {
		if name, isJava := legacy.DecodeName(key.Name); isJava {
			serialized, plain = append(serialized, key), append(plain, name)
		}
	}
	twinTTLs, err := keyspace.TTLs(ctx, servers, plain)
	if err != nil {
		return err
	}
	found := r.Findings[JavaName]
	for i, key := range serialized {
		found.add(key, batch.Now)
		if key.TTL == keyspace.Denied {
			r.denied++
		}
		if twinTTLs[i] < keyspace.NoTTL {
			continue
		}
		r.JavaTwins++
		// A name beside its twin shows the cause best, so it displaces one that has none.
		at := slices.IndexFunc(found.Examples, func(e Example) bool { return string(e.Key) == key.Name })
		if at < 0 {
			at = slices.IndexFunc(found.Examples, func(e Example) bool { return e.TwinTTLMS == nil })
		}
		if at >= 0 {
			found.Examples[at] = newExample(key, batch.Now)
			found.Examples[at].TwinTTLMS = &twinTTLs[i]
		}
	}
	return nil
}

func (r *Report) checkEviction(ctx context.Context, servers keyspace.Servers) error {
	layout, err := servers.Layout(ctx)
	if err != nil {
		return fmt.Errorf("find the masters: %w", err)
	}
	for _, node := range layout.Masters {
		policy, err := keyspace.EvictionPolicy(ctx, servers, node)
		switch {
		case err != nil && wire.Code(err) == "":
			return fmt.Errorf("read the eviction policy: %w", err)
		case policy == "":
			if err == nil {
				err = errors.New("INFO does not show it")
			}
			r.Notes = append(r.Notes, fmt.Sprintf("the eviction policy of %s was not checked: %v", node, err))
		case policy != "noeviction":
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"%s has maxmemory-policy %s, which drops live locks when memory is full; only noeviction keeps them", node, policy))
		}
	}
	return nil
}

package audit

import (
	"time"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/protocol/legacy"
)

// Kind is a kind of finding. A key with no TTL is of exactly one of the first
// five, and any key may be of one of the last two as well.
type Kind string

// The kinds, as --json names them.
const (
	Overdue     Kind = "overdue"      // its stored time has passed
	NotDue      Kind = "not_due"      // its stored time is still to come
	Seconds     Kind = "seconds"      // it may store a time in Unix seconds, or just a number
	NoTime      Kind = "no_time"      // a string that stores no time
	OtherType   Kind = "other_type"   // not a string
	JavaName    Kind = "java_name"    // its name is a String that went through Java's serializer
	WrappedName Kind = "wrapped_name" // its name went through another of Spring's serializers
)

// Kinds lists every Kind, in the order of a report.
var Kinds = []Kind{Overdue, NotDue, Seconds, NoTime, OtherType, JavaName, WrappedName}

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

// Finding counts keys that are alike, and keeps a few as examples.
type Finding struct {
	Count    int       `json:"count"`
	Examples []Example `json:"examples"`
}

func (f *Finding) add(key keyspace.Key, now time.Time) {
	if f.Count++; len(f.Examples) < maxExamples {
		f.Examples = append(f.Examples, newExample(key, now))
	}
}

// classify returns the kind of a key that has no TTL, and "" for any other key. stored is the time in the key's value,
// or zero if there is none.
func classify(key keyspace.Key, now time.Time) (kind Kind, stored time.Time) {
	if key.TTL != keyspace.NoTTL {
		return "", time.Time{}
	}
	if key.Type != "string" {
		return OtherType, time.Time{}
	}
	if stored, readable := legacy.Expiry(key.Value); readable && now.After(stored) {
		return Overdue, stored
	} else if readable {
		return NotDue, stored
	}
	// Read as Unix seconds, most numbers of ten digits are far in the future. No lock is meant to last a year, so such
	// a number is not taken for a time.
	if stored, readable := legacy.ExpiryInSeconds(key.Value); readable && stored.Before(now.AddDate(1, 0, 0)) {
		return Seconds, stored
	}
	return NoTime, time.Time{}
}

func newExample(key keyspace.Key, now time.Time) Example {
	e := Example{Key: text.Bytes(key.Name), TTLMS: key.TTL}
	if key.TTL == keyspace.NoTTL {
		e.Type = key.Type
	}
	if name, how := keyspace.Unwrap(key.Name); how != keyspace.Plain {
		e.DecodedName = (*text.Bytes)(&name)
	}
	if _, stored := classify(key, now); !stored.IsZero() {
		stored, overdue := stored.UTC(), now.UnixMilli()-stored.UnixMilli()
		e.StoredTime, e.OverdueMS = &stored, &overdue
	}
	return e
}

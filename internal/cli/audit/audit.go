// Package audit finds lock keys that will never expire, and reaps them.
package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/libraries"
	"github.com/lualock/lualock/internal/wire"
)

// Report is what an audit has seen.
type Report struct {
	Matched      int               `json:"matched"`
	NoTTL        int               `json:"no_ttl"`
	JavaTwins    int               `json:"java_twins"`    // JavaName keys whose plain name is a key too
	WrappedTwins int               `json:"wrapped_twins"` // the same for WrappedName
	MaxOverdueMS int64             `json:"max_overdue_ms"`
	Findings     map[Kind]*Finding `json:"findings"`
	// Libraries has the keys that other lock libraries wrote. Those that have a TTL are listed, but are not findings.
	Libraries    []*LibraryKeys `json:"libraries"`
	UnreadHashes int            `json:"unread_hashes"` // any of them may be a library's lock
	Warnings     []string       `json:"warnings"`
	Notes        []string       `json:"notes"`

	// Unexplained counts each kind's keys, apart from those that a library is known to keep without a TTL.
	Unexplained map[Kind]int `json:"-"`
	// WrappedLeaks is true if a key with no TTL has a WrappedName.
	WrappedLeaks bool `json:"-"`

	denied int
}

// LibraryKeys is one sort of key of one library.
type LibraryKeys struct {
	Library string         `json:"library"`
	Role    libraries.Role `json:"role"`
	Advice  string         `json:"advice"`
	Finding
}

// Clean reports whether there are no findings.
func (r *Report) Clean() bool {
	return r.NoTTL == 0 && r.Findings[JavaName].Count == 0 && r.Findings[WrappedName].Count == 0
}

// Run audits the keys of scan, and writes nothing. After an error, the report
// holds what was seen until then.
func Run(ctx context.Context, scan keyspace.Scan) (*Report, error) {
	r := &Report{
		Findings: map[Kind]*Finding{}, Libraries: []*LibraryKeys{}, Warnings: []string{}, Notes: []string{}, Unexplained: map[Kind]int{},
	}
	for _, kind := range Kinds {
		r.Findings[kind] = &Finding{Examples: []Example{}}
	}
	if err := r.checkEviction(ctx, scan.Servers); err != nil {
		return r, err
	}
	// Read the keys that have a TTL too. Another library's stuck lock usually has one, which its holder keeps renewing.
	scan.EveryKey, scan.Wrapped, scan.MayAskInfo = true, true, true
	err := scan.Keys(ctx, func(batch keyspace.Batch) error {
		r.addKeys(batch)
		return r.addWrappedNames(ctx, scan.Servers, batch)
	})
	if r.denied > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of the serialized names were not read, so their TTLs and values are unknown: "+
			"that takes --read-all, and a user whose ACL covers them", r.denied))
	}
	slices.SortFunc(r.Libraries, func(a, b *LibraryKeys) int { return strings.Compare(a.Library+a.Advice, b.Library+b.Advice) })
	return r, err
}

func (r *Report) addKeys(batch keyspace.Batch) {
	r.Matched += len(batch.Keys)
	for _, key := range batch.Keys {
		match, known := key.Library()
		if known {
			r.keysOf(match).add(key, batch.Now)
		} else if key.IsUnreadHash() {
			r.UnreadHashes++
		}
		kind, stored := classify(key, batch.Now)
		if kind == "" {
			continue
		}
		r.NoTTL++
		r.Findings[kind].add(key, batch.Now)
		if kind == Overdue {
			r.MaxOverdueMS = max(r.MaxOverdueMS, batch.Now.Sub(stored).Milliseconds())
		}
		if !known || kind != OtherType && match.Role != libraries.Fence {
			r.Unexplained[kind]++
		}
	}
}

func (r *Report) keysOf(match libraries.Match) *LibraryKeys {
	if i := slices.IndexFunc(r.Libraries, func(l *LibraryKeys) bool { return l.Advice == match.Advice }); i >= 0 {
		return r.Libraries[i]
	}
	r.Libraries = append(r.Libraries, &LibraryKeys{Library: match.Library, Role: match.Role, Advice: match.Advice})
	return r.Libraries[len(r.Libraries)-1]
}

func (r *Report) addWrappedNames(ctx context.Context, servers keyspace.Servers, batch keyspace.Batch) error {
	var wrapped []keyspace.Key
	var plain []string
	for _, key := range batch.Keys {
		if name, how := keyspace.Unwrap(key.Name); how != keyspace.Plain {
			wrapped, plain = append(wrapped, key), append(plain, name)
		}
	}
	twinTTLs, err := keyspace.TTLs(ctx, servers, plain)
	if err != nil {
		return err
	}
	for i, key := range wrapped {
		found, twins := r.Findings[JavaName], &r.JavaTwins
		if _, how := keyspace.Unwrap(key.Name); how != keyspace.JavaString {
			found, twins = r.Findings[WrappedName], &r.WrappedTwins
			r.WrappedLeaks = r.WrappedLeaks || key.TTL == keyspace.NoTTL
		}
		found.add(key, batch.Now)
		if key.TTL == keyspace.Denied {
			r.denied++
		}
		if twinTTLs[i] < keyspace.NoTTL {
			continue
		}
		*twins++
		// A key that has a twin shows the cause best, so it replaces an example that has none.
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
		policy, err := keyspace.Info(ctx, servers, node, "memory", "maxmemory_policy")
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

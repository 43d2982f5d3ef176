package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/backup"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/libraries"
	"github.com/lualock/lualock/internal/wire"
	"github.com/lualock/lualock/scripts"
)

var (
	reapScript   = wire.NewScript(scripts.Reap)
	expireScript = wire.NewScript(scripts.Expire)
)

// Reaper clears what an audit finds.
type Reaper struct {
	Scan      keyspace.Scan
	OlderThan time.Duration // how long ago a stored time must have passed
	Seconds   bool          // a time in Unix seconds counts as a stored time
	Expire    time.Duration // the TTL for strings that store no time in milliseconds; 0 leaves them alone
	// Save writes the backup, and must have it on disk before it returns. If Save is nil, this is a dry run.
	Save func([]backup.Change) error
	// List, if set, is given the chosen keys of each batch, once their outcomes are known.
	List func([]Chosen) error
}

// Chosen is a key that a Reaper has picked.
type Chosen struct {
	Example
	Action  string  `json:"action"`            // "delete" or "expire", as in a backup
	Outcome Outcome `json:"outcome,omitempty"` // empty in a dry run
}

// Outcome is the result of one change. Reaped has a count for each outcome except Failed.
type Outcome string

// The outcomes, as --json names them.
const (
	Deleted  Outcome = "deleted"
	GivenTTL Outcome = "given_ttl"
	Changed  Outcome = "changed"
	Unknown  Outcome = "unknown"
	Failed   Outcome = "failed" // refused, or never sent
)

// Reaped counts the keys that a Reaper chose, and the outcomes of its changes.
type Reaped struct {
	Matched     int     `json:"matched"`
	ToDelete    Finding `json:"to_delete"`
	ToExpire    Finding `json:"to_expire"`
	LargeValues int     `json:"large_values"` // of ToExpire: a backup has only their start
	Skipped     int     `json:"skipped"`      // they have no TTL, and were not chosen
	InSeconds   int     `json:"in_seconds"`   // of Skipped: Seconds would have deleted them
	Fences      int     `json:"fences"`       // of Skipped: other libraries' fence counters
	Denied      int     `json:"denied"`       // serialized names that the user may not read
	Deleted     int     `json:"deleted"`
	GivenTTL    int     `json:"given_ttl"`
	Changed     int     `json:"changed"` // since the scan, and so left alone
	Unknown     int     `json:"unknown"` // sent, and never answered
}

// plan is what is to be done to one batch. Its slices have an entry for each chosen key.
type plan struct {
	chosen   []Chosen
	changes  []backup.Change
	requests []wire.Request
}

// Run scans and reaps. When ctx ends, it finishes the current batch first. The counts are valid even after an error.
func (r Reaper) Run(ctx context.Context) (*Reaped, error) {
	result := &Reaped{ToDelete: Finding{Examples: []Example{}}, ToExpire: Finding{Examples: []Example{}}}
	return result, r.Scan.Keys(ctx, func(batch keyspace.Batch) (err error) {
		p := r.choose(batch, result)
		if len(p.chosen) == 0 {
			return nil
		}
		if r.Save != nil {
			err = r.apply(p)
			result.count(p.chosen)
		}
		if r.List != nil {
			err = cmp.Or(err, r.List(p.chosen))
		}
		return err
	})
}

func (r Reaper) choose(batch keyspace.Batch, result *Reaped) (p plan) {
	result.Matched += len(batch.Keys)
	for _, key := range batch.Keys {
		kind, stored := classify(key, batch.Now)
		due := stored.Add(r.OlderThan)
		change := backup.Change{Key: key.Name, Value: key.Value, Length: key.Length}
		pick := func(action string, script *wire.Script, args ...any) {
			p.chosen, p.changes = append(p.chosen, Chosen{Example: newExample(key, batch.Now), Action: action}), append(p.changes, change)
			p.requests = append(p.requests, wire.Request{Key: key.Name, Script: script, Args: append([]any{1, key.Name, key.Value}, args...)})
		}
		switch {
		case kind != "" && libraries.IsFence(key.Name):
			result.Skipped++
			result.Fences++
		case (kind == Overdue || kind == Seconds && r.Seconds) && batch.Now.After(due):
			result.ToDelete.add(key, batch.Now)
			pick("delete", reapScript, due.UnixMilli())
		case (kind == NoTime || kind == Seconds) && r.Expire > 0:
			result.ToExpire.add(key, batch.Now)
			if key.Length > len(key.Value) {
				result.LargeValues++
			}
			change.ExpiresAt = batch.Now.Add(r.Expire).UnixMilli()
			pick("expire", expireScript, key.Length, change.ExpiresAt)
		case kind == Seconds && batch.Now.After(due):
			result.Skipped++
			result.InSeconds++
		case kind != "":
			result.Skipped++
		case key.TTL == keyspace.Denied:
			result.Denied++
		}
	}
	return p
}

// apply writes the backup and then makes the changes. It sets the outcome of every key, even if it returns an error.
func (r Reaper) apply(p plan) (failure error) {
	for i := range p.chosen {
		p.chosen[i].Outcome = Failed
	}
	if err := r.Save(p.changes); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	var resent []*Chosen
	var ttlChecks []wire.Request
	for i, response := range keyspace.PipelineChanges(r.Scan.Servers, p.requests...) {
		c := &p.chosen[i]
		done, err := redis.Bool(response.Reply, response.Err)
		unsure := response.InDoubt()
		switch {
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("reap %v: %w", c.Key, err))
			if unsure {
				c.Outcome = Unknown
			}
		case !done && unsure:
			resent, ttlChecks = append(resent, c), append(ttlChecks, keyspace.Command("PTTL", string(c.Key)))
		default:
			c.setOutcome(done)
		}
	}

	// If a reply was lost, the first attempt may have made the change, and the second then answered that it had done
	// nothing. The key's TTL shows whether the change was made.
	for i, check := range keyspace.PipelineChanges(r.Scan.Servers, ttlChecks...) {
		if ttl, err := redis.Int64(check.Reply, check.Err); err != nil {
			resent[i].Outcome = Unknown
		} else {
			resent[i].setOutcome(ttl == keyspace.Gone || resent[i].Action == "expire" && ttl >= 0)
		}
	}
	return failure
}

func (c *Chosen) setOutcome(done bool) {
	switch {
	case !done:
		c.Outcome = Changed
	case c.Action == "delete":
		c.Outcome = Deleted
	default:
		c.Outcome = GivenTTL
	}
}

func (r *Reaped) count(chosen []Chosen) {
	counts := map[Outcome]*int{Deleted: &r.Deleted, GivenTTL: &r.GivenTTL, Changed: &r.Changed, Unknown: &r.Unknown}
	for _, c := range chosen {
		if c.Outcome != Failed {
			*counts[c.Outcome]++
		}
	}
}

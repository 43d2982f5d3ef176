package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/backup"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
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
	Expire    time.Duration // the TTL for strings that store no time; 0 leaves them alone
	// Save must put the changes on disk before it returns. Without it, nothing is changed.
	Save func([]backup.Change) error
}

// Reaped is what a Reaper chose, and what came of it.
type Reaped struct {
	Matched     int     `json:"matched"`
	ToDelete    Finding `json:"to_delete"`
	ToExpire    Finding `json:"to_expire"`
	LargeValues int     `json:"large_values"` // of ToExpire: a backup has only their start
	Skipped     int     `json:"skipped"`      // they have no TTL, and were not chosen
	Denied      int     `json:"denied"`       // serialized names that the user may not read
	Deleted     int     `json:"deleted"`
	GivenTTL    int     `json:"given_ttl"`
	Changed     int     `json:"changed"` // since the scan, and so left alone
	Unknown     int     `json:"unknown"` // sent, and never answered
}

// Run stops between batches when ctx ends. Its counts hold after an error too.
func (r Reaper) Run(ctx context.Context) (*Reaped, error) {
	result := &Reaped{ToDelete: Finding{Examples: []Example{}}, ToExpire: Finding{Examples: []Example{}}}
	return result, r.Scan.Keys(ctx, func(batch keyspace.Batch) error {
		changes, requests := r.choose(batch, result)
		if r.Save == nil || len(changes) == 0 {
			return nil
		}
		if err := r.Save(changes); err != nil {
			return fmt.Errorf("write the backup: %w", err)
		}
		return r.apply(requests, result)
	})
}

// choose returns the batch's changes, and the request that makes each.
func (r Reaper) choose(batch keyspace.Batch, result *Reaped) (changes []backup.Change, requests []wire.Request) {
	result.Matched += len(batch.Keys)
	for _, key := range batch.Keys {
		kind, stored := classify(key, batch.Now)
		change := backup.Change{Key: key.Name, Value: key.Value, Length: key.Length}
		switch due := stored.Add(r.OlderThan); {
		case kind == Overdue && batch.Now.After(due):
			result.ToDelete.add(key, batch.Now)
			changes = append(changes, change)
			requests = append(requests, wire.Request{Key: key.Name, Script: reapScript, Args: []any{1, key.Name, key.Value, due.UnixMilli()}})
		case kind == NoTime && r.Expire > 0:
			result.ToExpire.add(key, batch.Now)
			if key.Length > len(key.Value) {
				result.LargeValues++
			}
			change.ExpiresAt = batch.Now.Add(r.Expire).UnixMilli()
			changes = append(changes, change)
			requests = append(requests, wire.Request{Key: key.Name, Script: expireScript, Args: []any{1, key.Name, key.Value, key.Length, change.ExpiresAt}})
		case kind != "":
			result.Skipped++
		case key.TTL == keyspace.Denied:
			result.Denied++
		}
	}
	return changes, requests
}

func (r Reaper) apply(requests []wire.Request, result *Reaped) error {
	var failure error
	var resent, looks []wire.Request
	for i, response := range keyspace.Settle(r.Scan.Servers, requests...) {
		request := requests[i]
		done, err := redis.Bool(response.Reply, response.Err)
		unsure := response.InDoubt()
		switch {
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("reap %v: %w", text.Bytes(request.Key), err))
			if unsure {
				result.Unknown++
			}
		case !done && unsure:
			resent, looks = append(resent, request), append(looks, keyspace.Command("PTTL", request.Key))
		default:
			result.count(request, done)
		}
	}

	// A resend declines if the attempt whose reply was lost did the work. The key shows whether it did.
	for i, look := range keyspace.Settle(r.Scan.Servers, looks...) {
		request := resent[i]
		ttl, err := redis.Int64(look.Reply, look.Err)
		if err != nil {
			result.Unknown++
			continue
		}
		result.count(request, ttl == keyspace.Gone || request.Script == expireScript && ttl >= 0)
	}
	return failure
}

func (r *Reaped) count(request wire.Request, done bool) {
	switch {
	case !done:
		r.Changed++
	case request.Script == reapScript:
		r.Deleted++
	default:
		r.GivenTTL++
	}
}

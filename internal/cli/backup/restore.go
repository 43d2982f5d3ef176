package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/wire"
	"github.com/lualock/lualock/scripts"
)

const restoreBatch = 1000

var restoreScript = wire.NewScript(scripts.Restore)

// Restored counts the keys of a backup by what became of them.
type Restored struct {
	Restored int `json:"restored"` // put back, or the TTL that reap gave was removed
	Intact   int `json:"intact"`   // already as they were
	Changed  int `json:"changed"`  // written or deleted by someone else, and left so
	Lost     int `json:"lost"`     // expired, with a value too large for the backup
	Unknown  int `json:"unknown"`  // sent, and never answered
}

// Restore undoes the changes in file, which the caller has checked with Read. It calls progress with the number of
// keys done so far. The counts are valid even after an error.
func Restore(ctx context.Context, servers keyspace.Servers, file io.Reader, progress func(int)) (Restored, error) {
	var counts Restored
	var requests []wire.Request
	sent := 0
	flush := func() error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		var failure error
		for i, response := range keyspace.PipelineChanges(servers, requests...) {
			failure = cmp.Or(failure, counts.add(requests[i].Key, response))
		}
		sent, requests = sent+len(requests), nil
		progress(sent)
		return failure
	}
	_, err := Read(file, func(c Change) error {
		requests = append(requests, wire.Request{Key: c.Key, Script: restoreScript, Args: []any{1, c.Key, c.Value, c.Length, c.ExpiresAt}})
		if len(requests) < restoreBatch {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return counts, err
}

func (r *Restored) add(key string, response wire.Response) error {
	unsure := response.InDoubt()
	reply, err := redis.String(response.Reply, response.Err)
	switch {
	case err != nil:
		if unsure {
			r.Unknown++
		}
		return fmt.Errorf("restore %v: %w", text.Bytes(key), err)
	case reply == "restored", reply == "intact" && unsure: // an attempt whose reply was lost restored it
		r.Restored++
	case reply == "intact":
		r.Intact++
	case reply == "lost":
		r.Lost++
	default:
		r.Changed++
	}
	return nil
}

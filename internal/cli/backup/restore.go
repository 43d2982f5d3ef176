package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/pipe"
	"github.com/lualock/lualock/scripts"
)

const restoreBatch = 1000

var restoreScript = pipe.NewScript(scripts.Restore)

// Restored counts the keys of a backup by what became of them.
type Restored struct {
	Restored int `json:"restored"` // put back, or relieved of reap's TTL
	Intact   int `json:"intact"`   // already as they were
	Changed  int `json:"changed"`  // written or deleted by someone else, and left so
	Lost     int `json:"lost"`     // expired, with a value too large for the backup
	Unknown  int `json:"unknown"`  // sent, and never answered
}

// Restore undoes the changes in file, which the caller has checked with Read. It
// tells progress how many it has dealt with. The counts hold after an error too.
func Restore(ctx context.Context, servers keyspace.Servers, file io.Reader, progress func(int)) (Restored, error) {
	var counts Restored
	var calls []*pipe.Call
	sent := 0
	flush := func() error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		keyspace.Settle(servers, calls...)
		var failure error
		for _, call := range calls {
			failure = cmp.Or(failure, counts.add(call))
		}
		sent, calls = sent+len(calls), nil
		progress(sent)
		return failure
	}
	_, err := Read(file, func(c Change) error {
		calls = append(calls, &pipe.Call{Key: c.Key, Script: restoreScript, Args: []any{1, c.Key, c.Value, c.Length, c.ExpiresAt}})
		if len(calls) < restoreBatch {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return counts, err
}

func (r *Restored) add(call *pipe.Call) error {
	unsure := !call.UnsureSince.IsZero()
	reply, err := redis.String(call.Reply, call.Err)
	switch {
	case err != nil:
		if unsure {
			r.Unknown++
		}
		return fmt.Errorf("restore %v: %w", text.Bytes(call.Key), err)
	case reply == "restored", reply == "intact" && unsure: // by the attempt whose reply was lost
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

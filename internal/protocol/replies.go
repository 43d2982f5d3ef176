package protocol

import (
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/wire"
)

// This file reads the scripts' replies. The comment at the top of each script in scripts/ describes its reply.

func decodeSet(r wire.Response) (Verdict, error) { return Verdict{Granted: r.Reply != nil}, nil }

func decodeAcquire(r wire.Response) (v Verdict, err error) {
	if r.Reply == int64(1) {
		return ifAcknowledged(Verdict{Granted: true}, r)
	}
	fields, err := redis.Values(r.Reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, &v.Granted)
	}
	switch {
	case err != nil:
	case v.Granted:
		err = scanOptional(fields, &v.Fence, &v.Handed)
		v.Handed = v.Handed && !r.InDoubt() // a repeated request may have found its first attempt's grant, not a hand-off
	default:
		watch, limit := true, notShared
		if v.Holder, fields, err = scanHolder(fields); err == nil {
			fields, err = redis.Scan(fields, &v.Queued)
		}
		if err == nil {
			err = scanOptional(fields, &watch, &v.AskAgain, &v.BytesRead, &limit)
		}
		v.Watched, v.AskAgain, v.Kind = !watch, v.AskAgain || v.Holder == Holder{}, kindOf(limit)
	}
	if err != nil {
		return Verdict{}, unexpected(r.Reply)
	}
	return ifAcknowledged(v, r)
}

// scanOptional reads fields that are there only if they were asked for.
func scanOptional(fields []any, targets ...any) error {
	_, err := redis.Scan(fields, targets[:min(len(targets), len(fields))]...)
	return err
}

func decodeResume(r wire.Response) (v Verdict, err error) {
	var moved, left int64
	fields, err := redis.Values(r.Reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, &moved)
	}
	if err == nil && moved == 1 {
		err = scanOptional(fields, &v.Fence, &left, &left) // for a shared hold, its own time left comes last and overwrites the key's
	} else if err == nil {
		err = scanOptional(fields, &v.Holder.Token)
	}
	if err != nil {
		return Verdict{}, unexpected(r.Reply)
	}
	v.Granted, v.Mismatch = moved == 1, moved != 1 && moved != 0
	if left > 0 {
		v.OldExpiry = time.Now().Add(time.Duration(left) * time.Millisecond)
	}
	return ifAcknowledged(v, r)
}

func decodeGivenBack(r wire.Response) (bool, error) {
	v, err := decodeResume(r)
	return v.Granted, err
}

// decodeWithdrawn reads the reply to the release that withdraws an acquire. The answer is always false, because no
// old token gets a hold back.
func decodeWithdrawn(r wire.Response) (bool, error) {
	_, err := decodeYesOrNo(r)
	return false, err
}

// ifAcknowledged turns a grant that too few replicas have into an error. A refusal needs no replicas.
func ifAcknowledged(v Verdict, r wire.Response) (Verdict, error) {
	if v.Granted && r.Unacknowledged != nil {
		return Verdict{Partial: true, OldExpiry: v.OldExpiry}, r.Unacknowledged
	}
	return v, nil
}

// decodeYesOrNo reads a 1 or a 0. As with a grant, a yes counts only if the replicas have it.
func decodeYesOrNo(r wire.Response) (bool, error) {
	switch r.Reply {
	case int64(1):
		return r.Unacknowledged == nil, r.Unacknowledged
	case int64(0):
		return false, nil
	default:
		return false, unexpected(r.Reply)
	}
}

func decodeState(r wire.Response) (s State, err error) {
	var limit, listed int
	fields, err := redis.Values(r.Reply, nil)
	if err == nil {
		fields, err = redis.Scan(fields, nil, &s.Waiters, &limit, &s.HoldersCut, &listed)
	}
	s.Kind, s.QueueUnread = kindOf(limit), r.FellBack
	for err == nil && len(s.Queue) < listed {
		var token string
		var left int64
		fields, err = redis.Scan(fields, &token, &limit, &left)
		s.Queue = append(s.Queue, Waiter{Token: token, Kind: kindOf(limit), PlaceLeft: time.Duration(left) * time.Millisecond})
	}
	for err == nil && len(fields) > 0 {
		var h Holder
		h, fields, err = scanHolder(fields)
		s.Holders = append(s.Holders, h)
	}
	if err != nil {
		return State{}, unexpected(r.Reply)
	}
	return s, nil
}

// notShared is the limit that a reply gives for an exclusive hold, or when there is no hold.
const notShared = -1

func kindOf(limit int) Kind { return Kind{Shared: limit != notShared, Limit: max(limit, 0)} }

func decodeAnything(wire.Response) (struct{}, error) { return struct{}{}, nil }

func scanHolder(fields []any) (h Holder, rest []any, err error) {
	var left int64
	rest, err = redis.Scan(fields, &h.Token, &left)
	h.Remaining = time.Duration(left) * time.Millisecond
	return h, rest, err
}

func unexpected(reply any) error {
	return fmt.Errorf("unexpected reply from the server: %.100q", fmt.Sprint(reply))
}

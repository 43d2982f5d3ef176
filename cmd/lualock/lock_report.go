package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
	"github.com/lualock/lualock/internal/protocol"
)

// lockReport is what status and list know of a lock.
type lockReport struct {
	Name        text.Bytes     `json:"name"`
	Held        bool           `json:"held"`
	Released    bool           `json:"released"` // and still held, for its minimum hold
	Shared      bool           `json:"shared"`
	Limit       int            `json:"limit"`
	Waiters     int            `json:"waiters"`
	Holders     []holderReport `json:"holders"`
	HoldersCut  bool           `json:"holders_cut"`
	Queue       []waiterReport `json:"queue"`
	QueueUnread bool           `json:"queue_unread,omitempty"`
	Library     string         `json:"library,omitempty"`

	advice     string // of Library
	unreadHash bool
}

// owner is whoever made a token.
type owner struct {
	Token text.Bytes `json:"token"`
	Label text.Bytes `json:"label"`
	Since *time.Time `json:"since"` // null for another library's token
}

type holderReport struct {
	owner
	RemainingMS *int64 `json:"remaining_ms"` // null if the key never expires
}

type waiterReport struct {
	owner
	Shared  bool  `json:"shared"`
	Limit   int   `json:"limit"`
	PlaceMS int64 `json:"place_ms"`
	Silent  bool  `json:"silent"`
}

func newLockReport(name string, state protocol.State) lockReport {
	r := lockReport{
		Name: text.Bytes(name), Held: len(state.Holders) > 0, Shared: state.Shared, Limit: state.Limit, Waiters: state.Waiters,
		Holders: []holderReport{}, HoldersCut: state.HoldersCut, Queue: []waiterReport{}, QueueUnread: state.QueueUnread,
	}
	for _, holder := range state.Holders {
		h := holderReport{owner: ownerOf(holder.Token)}
		if ms := holder.Remaining.Milliseconds(); ms >= 0 {
			h.RemainingMS = &ms
		}
		r.Holders = append(r.Holders, h)
	}
	for _, w := range state.Queue {
		// A live waiter refreshes its place about every second, so this one has missed at least one turn.
		silent := w.PlaceLeft < protocol.PlaceLease/2
		r.Queue = append(r.Queue, waiterReport{ownerOf(w.Token), w.Shared, w.Limit, w.PlaceLeft.Milliseconds(), silent})
	}
	if r.Held && !r.Shared {
		value := state.Holders[0].Token
		r.Released = strings.HasPrefix(value, protocol.ReleasedPrefix)
		r.recognize(keyspace.Key{Name: name, Type: "string", Value: value})
	}
	return r
}

func (r *lockReport) recognize(key keyspace.Key) {
	match, known := key.Library()
	r.Library, r.advice, r.unreadHash = match.Library, match.Advice, !known && key.IsUnreadHash()
}

func ownerOf(value string) owner {
	token := lualock.Token(strings.TrimPrefix(value, protocol.ReleasedPrefix))
	o := owner{Token: text.Bytes(value), Label: text.Bytes(token.Label())}
	if since, known := token.Time(); known {
		since = since.UTC()
		o.Since = &since
	}
	return o
}

// Any key can stand at a lock's name, so a value may be anyone's data. Only a token is shown whole.
const (
	maxShownValue = 64
	maxShownToken = len(protocol.ReleasedPrefix) + 36 + 1 + 256 // a UUID, a space and the longest label
)

// shownBytes is how much of an owner's token may reach a terminal.
func (r lockReport) shownBytes(o owner) int {
	if o.Since != nil || r.Library != "" {
		return maxShownToken
	}
	return maxShownValue
}

// who is the shortest text that tells a person which process o is.
func (r lockReport) who(o owner) string {
	switch {
	case o.Label != "":
		return o.Label.Cut(maxShownToken)
	case o.Token != "":
		return o.Token.Cut(r.shownBytes(o))
	case r.Library != "":
		return fmt.Sprintf("(a key of %s)", r.Library)
	case r.unreadHash:
		return "(a hash, perhaps another library's lock)"
	default:
		return "(the key is not a lock)"
	}
}

// age is how long ago o asked for the lock. It compares two hosts' clocks.
func (o owner) age() string {
	if o.Since == nil {
		return "-"
	}
	return roughSpan(max(0, time.Since(*o.Since).Milliseconds()))
}

func (r lockReport) state() string {
	switch {
	case !r.Held:
		return "free"
	case r.Released:
		return "released"
	case r.Shared:
		return "shared"
	default:
		return "held"
	}
}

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
	Released    bool           `json:"released"` // the holder has released it, but its minimum hold keeps it taken
	Shared      bool           `json:"shared"`
	Limit       int            `json:"limit"`
	Waiters     int            `json:"waiters"`
	Holders     []holderReport `json:"holders"`
	HoldersCut  bool           `json:"holders_cut"`
	Queue       []waiterReport `json:"queue"`
	QueueUnread bool           `json:"queue_unread,omitempty"`
	Library     string         `json:"library,omitempty"`

	advice     string // how to free a lock of Library
	unreadHash bool
}

// owner describes the holder or waiter that a token belongs to.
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
		// A live waiter refreshes its place about every second. With less than half of the place's time left, it has
		// missed at least one refresh.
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

// The key at a lock's name may be an application's data and not a lock. So a long value is shown in full only if
// it is known to be a token.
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

// who returns a short text that tells a person which process o is: its label if it has one, or else its token.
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

// age is how long ago o asked for the lock. It is only as exact as this host's clock agrees with the owner's.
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

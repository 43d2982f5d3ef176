package worker

import (
	"encoding/hex"
	"fmt"
)

// A Name is a lock's name. It is hex in JSON, which has no way to write bytes.
type Name string

// MarshalText implements [encoding.TextMarshaler].
func (n Name) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, []byte(n)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *Name) UnmarshalText(text []byte) error {
	name, err := hex.AppendDecode(nil, text)
	*n = Name(name)
	return err
}

// A Command is one line of a worker's input. Times are in milliseconds.
type Command struct {
	ID int    `json:"id"`
	Op string `json:"op"`
	Target
	Terms
	Of    int `json:"of,omitempty"`
	Block int `json:"block,omitempty"`
	By    int `json:"by,omitempty"`
}

// A Target is the fields of "open".
type Target struct {
	Kind      string   `json:"kind,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	Service   string   `json:"service,omitempty"`
	Username  string   `json:"username,omitempty"`
	Password  string   `json:"password,omitempty"`
}

// Terms are the fields of "acquire".
type Terms struct {
	Name        Name   `json:"name,omitempty"`
	TTL         int    `json:"ttl,omitempty"`
	Timeout     *int   `json:"timeout,omitempty"`
	Label       string `json:"label,omitempty"`
	Fence       bool   `json:"fence,omitempty"`
	Shared      bool   `json:"shared,omitempty"`
	Semaphore   int    `json:"semaphore,omitempty"`
	MinHold     int    `json:"minHold,omitempty"`
	MaxHold     int    `json:"maxHold,omitempty"`
	Renew       bool   `json:"renew,omitempty"`
	Cancellable bool   `json:"cancellable,omitempty"`
}

// An Outcome is how a command ended.
type Outcome string

// The outcomes, as the field "error" has them.
const (
	Done        Outcome = ""
	Held        Outcome = "held"
	Lost        Outcome = "lost"
	Invalid     Outcome = "invalid"
	Cancelled   Outcome = "cancelled"
	Failed      Outcome = "failed"
	Unsupported Outcome = "unsupported"
)

// An Answer is one line of a worker's output.
type Answer struct {
	ID      int      `json:"id"`
	Outcome Outcome  `json:"error,omitempty"`
	Message string   `json:"message,omitempty"`
	Holder  string   `json:"holder,omitempty"`
	Token   string   `json:"token,omitempty"`
	Fence   int64    `json:"fence,omitempty"`
	Held    bool     `json:"held,omitempty"`
	Shared  bool     `json:"shared,omitempty"`
	Waiters int      `json:"waiters,omitempty"`
	Holders []Holder `json:"holders,omitempty"`
}

// A Holder is one hold in the answer to "inspect".
type Holder struct {
	Token     string  `json:"token"`
	Remaining float64 `json:"remaining"`
}

func (a Answer) String() string {
	if a.Outcome == Done {
		return "success"
	}
	return fmt.Sprintf("%s (%s)", a.Outcome, a.Message)
}

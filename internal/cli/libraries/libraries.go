// Package libraries tells which lock library wrote a Redis key, and how to free that key. It does no I/O.
package libraries

import "strings"

// Key is what the caller has read about one key.
type Key struct {
	Name   string
	Type   string   // what Redis's TYPE answers
	Value  string   // the start of a string: at least its first 256 bytes
	Fields []string // some field names of a hash, or nil if the user may not read them
}

// Role is what a key does for its library.
type Role string

const (
	// Lock is the key that a holder owns.
	Lock Role = "lock"
	// Helper is a queue, timeout, latch or signal key beside a lock.
	Helper Role = "helper"
	// Fence is a permanent counter, which must never be deleted or given an expiry.
	Fence Role = "fence"
)

// Match describes one sort of key. It has no text from the key, so it can be used to group keys and is safe to print.
type Match struct {
	Library string // the name as people write it
	Role    Role
	Advice  string // what the key is, why it can stay, and how to free it
}

// Recognize reports which library's key k is. It reports false for lualock's own keys and for ordinary data.
func Recognize(k Key) (Match, bool) {
	if IsFence(k.Name) {
		return Match{"Redisson", Fence, "Never delete this counter."}, true
	}
	return Match{}, false
}

// IsFence reports whether name is the name of a [Fence].
func IsFence(name string) bool { return strings.HasPrefix(name, "redisson_lock_token:") }

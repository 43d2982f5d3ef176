// Package libraries tells which lock library wrote a Redis key, and how to free that key. It does no I/O.
package libraries

import (
	"regexp"
	"slices"
	"strings"
)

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
// Where other data could have the same shape, the advice begins with "This only looks like".
func Recognize(k Key) (Match, bool) {
	if IsFence(k.Name) {
		return Match{"Redisson", Fence, redissonFence}, true
	}
	for i := range rules {
		r := &rules[i]
		if k.Type == r.keyType && strings.HasPrefix(k.Name, r.prefix) && (r.fits == nil || r.fits(k)) {
			return r.match, true
		}
	}
	return Match{}, false
}

// IsFence reports whether name is the name of a [Fence]. It needs only the name, so that a caller can refuse
// to touch a fence that it has not read.
func IsFence(name string) bool { return strings.HasPrefix(name, "redisson_lock_token:") }

// A rule matches the keys of one type whose names have the prefix. If it has a fits function, that must agree too.
type rule struct {
	keyType string
	prefix  string
	fits    func(Key) bool
	match   Match
}

// The first rule that matches wins, so a narrow rule must come before a wider one that would take its keys.
// Redisson's prefixes stop before the "{", because it adds braces only to a name that has none.
var rules = []rule{
	{"hash", "lock4j:", isRedissonLockOrUnread, Match{"lock4j", Lock, lock4jRedisson}},
	{"hash", "", isRedissonReadWriteLock, Match{"Redisson", Lock, redissonReadWrite}},
	{"hash", "", isRedissonLock, Match{"Redisson", Lock, redissonLock}},
	{"list", "redisson_lock_queue:", nil, Match{"Redisson", Helper, redissonQueue}},
	{"zset", "redisson_lock_timeout:", nil, Match{"Redisson", Helper, redissonTimeouts}},
	{"string", "redisson_unlock_latch:", nil, Match{"Redisson", Helper, redissonLatch}},
	{"string", "", isRedissonReadTimeout, Match{"Redisson", Helper, redissonReadTimeout}},
	{"string", "", isShedLock, Match{"ShedLock", Lock, shedLock}},
	{"string", "lock4j:", hasCompactUUID, Match{"lock4j", Lock, lock4j}},
	{"string", "", isLock4jWithOwnPrefix, Match{"lock4j", Lock, lock4jOwnPrefix}},
	{"string", "lock:", hasRandomBase64, Match{"python-redis-lock", Lock, pythonLock}},
	{"list", "lock-signal:", nil, Match{"python-redis-lock", Helper, pythonSignal}},
	{"string", "redlock:", hasUUID, Match{"pottery", Lock, pottery}},
	{"string", "mutex:", hasUUID, Match{"redis-semaphore", Lock, nodeMutex}},
	{"zset", "semaphore:", nil, Match{"redis-semaphore", Lock, nodeSemaphore}},
	{"string", "", isSpringIntegration, Match{"Spring Integration", Lock, springIntegration}},
}

// All these libraries use version 4 UUIDs. Asking for that version keeps out lualock's own, which are version 7.
const (
	uuidPattern = `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`
	uuidLength  = 36
)

// An audit can pass a million keys, so each function below makes a cheap check before it runs one of these.
var (
	uuid            = regexp.MustCompile(`^` + uuidPattern + `$`)
	compactUUID     = regexp.MustCompile(`^` + strings.ReplaceAll(uuidPattern, "}-", "}") + `$`)
	base64Text      = regexp.MustCompile(`^[A-Za-z0-9+/]+$`)
	shedLockValue   = regexp.MustCompile(`^ADDED:\d{4}-\d\d-\d\dT[0-9:.]+Z@`)
	redissonHolder  = regexp.MustCompile(`^` + uuidPattern + `:-?\d+(:write)?$`) // a client's id and a thread's
	readTimeoutName = regexp.MustCompile(`:` + uuidPattern + `:-?\d+:rwlock_timeout:\d+$`)
)

func hasUUID(k Key) bool {
	return len(k.Value) == uuidLength && k.Value[14] == '4' && uuid.MatchString(k.Value)
}

func hasCompactUUID(k Key) bool { return len(k.Value) == 32 && compactUUID.MatchString(k.Value) }

// hasRandomBase64 looks for 18 random bytes in base64. Those have letters of both cases in all but a few locks
// in a million, while a hexadecimal id or a long number of the same length does not.
func hasRandomBase64(k Key) bool {
	v := k.Value
	return len(v) == 24 && v != strings.ToLower(v) && v != strings.ToUpper(v) && base64Text.MatchString(v)
}

// isShedLock looks only at the value, because every part of ShedLock's name can be configured.
func isShedLock(k Key) bool {
	return strings.HasPrefix(k.Value, "ADDED:") && shedLockValue.MatchString(k.Value)
}

// isLock4jWithOwnPrefix relies on the "#", which lock4j's annotation writes whatever the prefix is.
func isLock4jWithOwnPrefix(k Key) bool { return strings.Contains(k.Name, "#") && hasCompactUUID(k) }

func isSpringIntegration(k Key) bool { return strings.Contains(k.Name, ":") && hasUUID(k) }

// isRedissonLock looks only at the fields, because Redisson adds nothing to a lock's name. The hash must have at least
// one holder, and no other field except the "mode" of a read-write lock.
func isRedissonLock(k Key) bool {
	held := false
	for _, field := range k.Fields {
		if field == "mode" {
			continue
		}
		if len(field) <= uuidLength || field[uuidLength] != ':' || !redissonHolder.MatchString(field) {
			return false
		}
		held = true
	}
	return held
}

func isRedissonLockOrUnread(k Key) bool { return k.Fields == nil || isRedissonLock(k) }

func isRedissonReadWriteLock(k Key) bool {
	// Only readers share a lock, so several fields mean a read-write lock, even if "mode" is not among the fields that were read.
	return (len(k.Fields) > 1 || slices.ContainsFunc(k.Fields, isWriter)) && isRedissonLock(k)
}

func isWriter(field string) bool { return strings.HasSuffix(field, ":write") }

func isRedissonReadTimeout(k Key) bool {
	return strings.Contains(k.Name, ":rwlock_timeout:") && readTimeoutName.MatchString(k.Name)
}

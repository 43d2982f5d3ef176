// Package librariestest gives tests the keys that other libraries really wrote to Redis.
// The programs in ../testdata/generate recorded them.
package librariestest

import (
	_ "embed" // for go:embed
	"encoding/json"
)

// Key is one key of another library, as it was while a lock was in use.
type Key struct {
	Library string   `json:"library"`
	Version string   `json:"version"`
	Case    string   `json:"case"` // a short id that no other Key has
	Key     string   `json:"key"`
	Type    string   `json:"type"`   // what Redis's TYPE answered
	TTLMs   int64    `json:"ttl_ms"` // -1 for a key that never expires
	Write   []string `json:"write"`  // the one command that makes the key again, without its TTL
	Role    string   `json:"role"`   // "lock", "helper" or "fence"
}

// Name is the key that one of Spring Data Redis's serializers made of a lock name.
type Name struct {
	Serializer string `json:"serializer"`
	Plain      []byte `json:"plain"` // the name, in UTF-8
	Key        []byte `json:"key"`
}

var (
	//go:embed keys.json
	keys []byte
	//go:embed names.json
	names []byte
)

// Keys returns a new copy of the recorded keys. No two have the same name, so one server can hold them all.
func Keys() []Key { return decode[Key](keys) }

// Names returns a new copy of the recorded names.
func Names() []Name { return decode[Name](names) }

func decode[T any](data []byte) []T {
	var all []T
	if err := json.Unmarshal(data, &all); err != nil {
		panic("librariestest: " + err.Error())
	}
	return all
}

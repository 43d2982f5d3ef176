package protocol

import (
	_ "embed" // for the Lua
	"strings"
)

// Releases and extensions may be merged, because on a server that does not have the lock they change nothing and
// answer 0. Acquires must never be merged. A sharding proxy sends a command to the shard of its first key, so the
// other locks would be taken on the wrong shard.
var (
	//go:embed merged.lua
	mergedSource string
	//go:embed merged_release.lua
	releaseShortcut string
)

// MergedExtend takes the source of extend.lua, and returns that of a script which runs it for several calls.
func MergedExtend(source string) string { return merged(source, "") }

// MergedRelease does the same for release.lua.
func MergedRelease(source string) string { return merged(source, releaseShortcut) }

func merged(source, shortcut string) string {
	return strings.NewReplacer("-- #script", source, "-- #shortcut", shortcut).Replace(mergedSource)
}

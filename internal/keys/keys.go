// Package keys names the keys that accompany a lock.
package keys

import "strings"

const queueSuffix, fenceSuffix = ":lualock:queue", ":lualock:fence"

// Queue returns the key of the lock's waiters.
func Queue(name string) string { return companion(name, queueSuffix) }

// Fence returns the key of the lock's last fence.
func Fence(name string) string { return companion(name, fenceSuffix) }

// A companion starts with the name, so that an ACL's prefix covers it. The name
// in braces puts it in the name's Cluster slot, unless the name has its own.
func companion(name, suffix string) string {
	if strings.ContainsAny(name, "{}") {
		return name + suffix
	}
	return name + suffix + "{" + name + "}"
}

// IsCompanion reports whether key is what Queue or Fence returns for some name.
func IsCompanion(key string) bool {
	for _, suffix := range []string{queueSuffix, fenceSuffix} {
		// The name stands in the key either once, or twice with a pair of braces.
		rest := len(key) - len(suffix)
		for _, length := range []int{rest, (rest - 2) / 2} {
			if length > 0 && strings.HasPrefix(key[length:], suffix) && companion(key[:length], suffix) == key {
				return true
			}
		}
	}
	return false
}

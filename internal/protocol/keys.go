package protocol

import "strings"

const queueSuffix, fenceSuffix = ":lualock:queue", ":lualock:fence"

// QueueKey returns the key of the lock's waiters.
func QueueKey(name string) string { return companion(name, queueSuffix) }

// FenceKey returns the key of the lock's last fence.
func FenceKey(name string) string { return companion(name, fenceSuffix) }

// companion names a key that goes with a lock. It starts with the lock's name, so
// that an ACL rule for a prefix covers both. It ends with the name in braces, which
// puts it in the same Cluster slot. A name that has braces chooses its own slot.
func companion(name, suffix string) string {
	if strings.ContainsAny(name, "{}") {
		return name + suffix
	}
	return name + suffix + "{" + name + "}"
}

// IsCompanion reports whether key is what QueueKey or FenceKey returns for some name.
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

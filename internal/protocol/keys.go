package protocol

import (
	"fmt"
	"strings"
)

const maxNameBytes = 4096

// QueueGlob matches every queue's key, and perhaps other keys.
const QueueGlob = "*" + queueSuffix + "*"

// ReleasedPrefix comes before the token in the value of a lock that was released within its minimum hold.
const ReleasedPrefix = "lualock:released "

const queueSuffix, fenceSuffix = ":lualock:queue", ":lualock:fence"

// CheckName refuses what cannot be a lock's name.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("a name must have 1 to %d bytes, not %d", maxNameBytes, len(name))
	}
	return nil
}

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
	_, isQueue := owner(key, queueSuffix)
	_, isFence := owner(key, fenceSuffix)
	return isQueue || isFence
}

// QueueOwner returns the name for which QueueKey returns key, if there is one.
func QueueOwner(key string) (name string, found bool) { return owner(key, queueSuffix) }

func owner(key, suffix string) (name string, found bool) {
	// The key contains the name either once, or twice with a pair of braces. Each case gives one possible length.
	rest := len(key) - len(suffix)
	for _, length := range []int{rest, (rest - 2) / 2} {
		if length > 0 && strings.HasPrefix(key[length:], suffix) && companion(key[:length], suffix) == key {
			return key[:length], true
		}
	}
	return "", false
}

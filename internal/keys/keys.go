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

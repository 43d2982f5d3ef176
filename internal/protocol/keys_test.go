package protocol

import "testing"

func TestCompanionsAreToldFromNamesThatResembleThem(t *testing.T) {
	for _, name := range []string{"a", "lock:1", "{user}:1", "a}", "\xff\x00", "x:lualock:queue", QueueKey("job")} {
		if !IsCompanion(QueueKey(name)) || !IsCompanion(FenceKey(name)) {
			t.Errorf("a companion of %q is not recognised", name)
		}
	}
	for _, key := range []string{"", "job", "job:lualock:queue", "job:lualock:queue{bob}", ":lualock:fence{}", "{a}:lualock:fence:1"} {
		if IsCompanion(key) {
			t.Errorf("%q is taken for a companion", key)
		}
	}
}

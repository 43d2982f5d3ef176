package wire

import (
	"math/rand/v2"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// The slots are those that CLUSTER KEYSLOT gives.
func TestSlotOfFollowsHashTags(t *testing.T) {
	for key, want := range map[string]int{"123456789": 0x31c3, "foo": 12182, "a{foo}b{c}": 12182, "{}foo": 9500, "foo{": 7673, "": 0} {
		if got := slotOf(key); got != want {
			t.Errorf("slotOf(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestSlotOfAgreesWithRedisOnBinaryKeys(t *testing.T) {
	s := redistest.Start(t, redistest.Options{Args: []string{"--cluster-enabled", "yes", "--cluster-config-file", "nodes.conf"}})
	random := rand.New(rand.NewPCG(5, 5))
	for range 2000 {
		key := make([]byte, random.IntN(24))
		for i := range key {
			key[i] = byte(random.UintN(256))
			if random.IntN(4) == 0 {
				key[i] = "{}"[random.IntN(2)]
			}
		}
		if got, want := slotOf(string(key)), s.Do("CLUSTER", "KEYSLOT", key); int64(got) != want {
			t.Fatalf("slotOf(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestARedirectMayHaveAnyKindOfHost(t *testing.T) {
	for reply, want := range map[redis.Error]string{
		"MOVED 7 b:2": "b:2", "ASK 7 ::1:2": "[::1]:2", "MOVED 7 :2": "a:2", "MOVED 16384 b:2": "", "MOVED 7": "",
	} {
		if _, got, err := parseRedirect(reply, "a:1"); got != want || (err == nil) != (want != "") {
			t.Errorf("parseRedirect(%q) = %q, %v; want %q", reply, got, err, want)
		}
	}
}

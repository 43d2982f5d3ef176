package libraries_test

import (
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/cli/libraries"
	"github.com/lualock/lualock/internal/cli/libraries/librariestest"
)

const (
	uuid4  = "3f2b8e0c-7a55-4c3a-9d41-6f2b8e0c7a55"
	uuid7  = "019b56a4-1f0e-7c3a-9d41-6f2b8e0c7a55"
	holder = uuid4 + ":1"
)

func str(name, value string) libraries.Key {
	return libraries.Key{Name: name, Type: "string", Value: value}
}

func hash(name string, fields ...string) libraries.Key {
	return libraries.Key{Name: name, Type: "hash", Fields: fields}
}

// read returns what an audit would read from a recorded key.
func read(recorded librariestest.Key) libraries.Key {
	k := libraries.Key{Name: recorded.Key, Type: recorded.Type}
	switch recorded.Type {
	case "string":
		k.Value = recorded.Write[2]
	case "hash":
		for i := 2; i < len(recorded.Write); i += 2 {
			k.Fields = append(k.Fields, recorded.Write[i])
		}
	}
	return k
}

func TestEveryRecordedKeyIsRecognized(t *testing.T) {
	for _, recorded := range librariestest.Keys() {
		t.Run(recorded.Case, func(t *testing.T) {
			got, ok := libraries.Recognize(read(recorded))
			if !ok || got.Library != recorded.Library || string(got.Role) != recorded.Role {
				t.Fatalf("got %+v, %v; want a %s of %s", got, ok, recorded.Role, recorded.Library)
			}
			if fence := libraries.IsFence(recorded.Key); fence != (got.Role == libraries.Fence) {
				t.Errorf("IsFence is %v for a %s", fence, got.Role)
			}
			if n := strings.Count(got.Advice+" ", ". "); n < 1 || n > 3 {
				t.Errorf("the advice has %d sentences: %s", n, got.Advice)
			}
			revocable := recorded.Type == "string" && got.Role == libraries.Lock
			if strings.Contains(got.Advice, "lualock revoke") != revocable {
				t.Errorf("the advice must offer revoke for a string lock, and for nothing else: %s", got.Advice)
			}
		})
	}
}

func TestAdviceFitsTheEvidence(t *testing.T) {
	const doubt = "This only looks like"
	for _, c := range []struct {
		what string
		key  libraries.Key
		want string
	}{
		{"a bare UUID", str("orders:42", uuid4), doubt},
		{"a UUID under a common prefix", str("mutex:a", uuid4), doubt},
		{"a UUID without dashes", str("shop:pay#1", strings.ReplaceAll(uuid4, "-", "")), doubt},
		{"random base64", str("lock:a", "YuDVbA41s18ehxILNUf8+M6/"), doubt},
		{"a sorted set", libraries.Key{Name: "semaphore:a", Type: "zset"}, doubt},
		{"one holder", hash("a", holder), "getFairLock"},
		{"one reader", hash("a", "mode", holder), "readLock()"},
		{"a page of readers without the mode", hash("a", holder, uuid4+":2"), "readLock()"},
		{"a page with only the writer", hash("a", holder+":write"), "writeLock()"},
		{"lock4j's hash, when its fields may not be read", hash("lock4j:pay#1"), "through Redisson"},
		{"ShedLock with no UUID after the host", str("a", "ADDED:2020-01-02T03:04:05Z@web1"), "ShedLock"},
		{"a fence whose type is unknown", libraries.Key{Name: "redisson_lock_token:{a}"}, "Never delete"},
	} {
		if got, _ := libraries.Recognize(c.key); !strings.Contains(got.Advice, c.want) {
			t.Errorf("%s: the advice %q lacks %q", c.what, got.Advice, c.want)
		}
	}
}

func TestLualockValuesAndTimesMatchNothingUnderAnyName(t *testing.T) {
	values := []string{
		uuid7, uuid7 + " web1:4242", uuid7 + " " + uuid4, "lualock:released " + uuid7, "lualock:released " + uuid4,
		"1798594697", "1798594697501", "1", "",
	}
	for _, name := range []string{"a", "lock:a", "orders:42", "job-lock:default:a", "lock4j:pay#1", "redlock:a", "mutex:a", "semaphore:a"} {
		for _, value := range values {
			if got, ok := libraries.Recognize(str(name, value)); ok {
				t.Errorf("%s = %q was taken for %s", name, value, got.Library)
			}
		}
	}
}

var nearMisses = map[string]libraries.Key{
	"a user":                             hash("user:1", "name", "email"),
	"a hash that may not be read":        hash("lock:a"),
	"settings with a mode":               hash("settings", "mode"),
	"a holder among other fields":        hash("a", holder, "name"),
	"a hash keyed by UUID":               hash("carts", uuid4),
	"a hash keyed by UUID and a word":    hash("carts", uuid4+":total"),
	"other data under lock4j's prefix":   hash("lock4j:settings", "expire"),
	"a session":                          str("session:9f2c", `{"user":1}`),
	"a UUID under a name with no colon":  str("instance", uuid4),
	"a UUID with more after it":          str("orders:42", uuid4+" web1"),
	"a UUID in capitals":                 str("orders:42", "3F2B8E0C-7A55-4C3A-9D41-6F2B8E0C7A55"),
	"a digest under a name with a #":     str("page:/a#top", "d41d8cd98f00b204e9800998ecf8427e"),
	"a UUID without dashes, and no #":    str("lock:a", strings.ReplaceAll(uuid4, "-", "")),
	"a note that starts like ShedLock's": str("job-lock:default:a", "ADDED:yesterday@home"),
	"24 hexadecimal digits":              str("lock:a", "507f1f77bcf86cd799439011"),
	"24 decimal digits":                  str("lock:a", "179859469750117985946975"),
	"24 characters of words":             str("lock:a", "Held by the Night Import"),
	"16 bytes in base64":                 str("lock:a", "YuDVbA41s18ehxILNUf8iA=="),
	"base64 under another prefix":        str("token:a", "YuDVbA41s18ehxILNUf8iM6J"),
	"a setting named rwlock_timeout":     str("app:rwlock_timeout:1", "1"),
	"a string with a queue's name":       str("redisson_lock_queue:{a}", "1"),
	"a string with a signal's name":      str("lock-signal:a", "1"),
	"a name that starts like a fence's":  str("redisson_lock_tokens", "1"),
	"a list of jobs":                     {Name: "lock:jobs", Type: "list"},
	"a leaderboard":                      {Name: "scores", Type: "zset"},
	"nothing":                            {},
}

func TestNearMissesMatchNothing(t *testing.T) {
	for what, k := range nearMisses {
		if got, ok := libraries.Recognize(k); ok || got != (libraries.Match{}) {
			t.Errorf("%s was taken for %s", what, got.Library)
		}
	}
}

func TestRecordedKeysCanShareAServer(t *testing.T) {
	cases, names := map[string]bool{}, map[string]bool{}
	for _, k := range librariestest.Keys() {
		if cases[k.Case] || names[k.Key] || k.Write[1] != k.Key {
			t.Errorf("%s repeats a case or a name, or writes another key", k.Case)
		}
		cases[k.Case], names[k.Key] = true, true
	}
	if len(cases) == 0 || len(librariestest.Names()) == 0 {
		t.Error("a fixture is empty")
	}
}

func BenchmarkMiss(b *testing.B) {
	keys := []libraries.Key{str("lock:order:1", uuid7), str("lock:order:2", "1798594697501"), hash("user:1", "name", "email")}
	for i := range b.N {
		libraries.Recognize(keys[i%len(keys)])
	}
}

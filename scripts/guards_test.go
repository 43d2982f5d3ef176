package scripts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestBadArgumentsAreRefusedBeforeAnyWrite(t *testing.T) {
	states := map[string]func(*rig){
		"free":      func(*rig) {},
		"exclusive": func(r *rig) { r.take("a", exclusive); r.wait("b", exclusive, place) },
		"shared":    func(r *rig) { r.take("a", "1"); r.wait("b", "1", place) },
		"hand-off due": func(r *rig) {
			r.take("a", exclusive)
			r.wait("b", exclusive, place)
			r.server.Do("DEL", name)
		},
	}
	for state, prepare := range states {
		t.Run(state, func(t *testing.T) {
			r := newRig(t)
			prepare(r)
			for _, verb := range []string{"acquire", "extend", "release", "resume", "inspect"} {
				r.refused(verb, nil, "a", lease, "1")
				r.refused(verb, []string{""}, "a", lease, "1")
			}
			for _, verb := range []string{"acquire", "extend", "release", "resume"} {
				r.refused(verb, nameOnly)
				r.refused(verb, nameOnly, "", lease, "1")
			}
			for _, bad := range []string{"-1", "1.5", "1e3", "0x10", "01", " 1", "1\n", "1\x00", "30s", "nan", "10000000000"} {
				r.refused("acquire", withQueue, "a", bad)
				r.refused("acquire", withQueue, "c", lease, bad)
				r.refused("acquire", withQueue, "c", lease, exclusive, bad)
				r.refused("extend", nameOnly, "a", bad)
				r.refused("release", withQueue, "a", bad)
				r.refused("resume", nameOnly, "c", bad, "a")
				r.refused("resume", nameOnly, "c", lease, "a", bad)
			}
			for _, noTTL := range [][]any{{"a"}, {"a", ""}, {"a", 0}} {
				r.refused("acquire", withQueue, noTTL...)
				r.refused("extend", nameOnly, noTTL...)
			}
			r.refused("acquire", withQueue, "c", lease, exclusive, 0)
			r.refused("acquire", withQueue, "c", lease, exclusive, place, "", "", "yes")
			r.refused("acquire", withQueue, marker, lease, "0")
			r.refused("acquire", withQueue, "lualock:released a", lease)
			r.refused("acquire", withFence, "c", lease, "0")
			r.refused("resume", nameOnly, "c", 0, "a")
			r.refused("resume", nameOnly, "c", lease)
			r.refused("resume", nameOnly, "c", lease, "a", "", "yes")
			r.refused("resume", nameOnly, "c", lease, "a", "", "", "yes")
			r.refused("resume", nameOnly, "c", lease, "a", "", "", "", "yes")
			r.refused("resume", nameOnly, marker, lease, "a")
		})
	}
}

// An empty key would be one queue for all locks, and a fence at the name would
// overwrite the token that was just granted.
func TestCompanionsNeedKeysOfTheirOwn(t *testing.T) {
	r := newRig(t)
	for _, keys := range [][]string{{name, ""}, {name, queueKey, ""}, {name, queueKey, name}, {name, queueKey, queueKey}} {
		r.refused("acquire", keys, "a", lease)
	}
	r.take("a", exclusive)
	r.refused("release", []string{name, ""}, "a")
	r.refused("resume", []string{name, ""}, "b", lease, "a")
	r.refused("resume", []string{name, name}, "b", lease, "a")
}

// eachForeignValue runs test with each type of value at key, and checks that the
// value stays as it was. They contain the token "a", to tempt a careless script.
func eachForeignValue(t *testing.T, key string, test func(*rig)) {
	for kind, write := range map[string][]any{
		"string":      {"SET", "12345"},
		"sorted set":  {"ZADD", "9999999999999", "a", "1", "b"},
		"hash":        {"HSET", "a", "1", "next:", "a", "until", "1"},
		"newer queue": {"HSET", "lualock:queue", "2", "next:", "a", "until", "1"},
		"list":        {"RPUSH", "a"},
		"set":         {"SADD", "a"},
		"stream":      {"XADD", "*", "a", "1"},
	} {
		t.Run(kind, func(t *testing.T) {
			r := newRig(t)
			r.server.Do(write[0].(string), append([]any{key}, write[1:]...)...)
			watcher := r.dial()
			_, err := watcher.Do("WATCH", key)
			r.check(err)
			test(r)
			r.check(watcher.Send("MULTI"))
			untouched, err := watcher.Do("EXEC")
			r.check(err)
			r.equal("untouched", untouched != nil, true)
		})
	}
}

func TestForeignValueAtTheNameIsHeldAndUntouched(t *testing.T) {
	eachForeignValue(t, name, func(r *rig) {
		holder := ""
		if r.server.Do("TYPE", name) == "string" {
			holder = "12345"
		}
		for _, limit := range []string{exclusive, "0", "2"} {
			r.equal("reply", r.run("acquire", withQueue, "a", lease, limit), []any{int64(0), holder, int64(-1), int64(0)})
			r.wait("a", limit, place)
			r.wait("b", limit, place)
			r.equal("report", r.run("inspect", withQueue), []any{int64(0), int64(2), holder, int64(-1)})
			r.expect(0, "extend", nameOnly, "a", lease)
			r.expect(0, "resume", nameOnly, "c", lease, "a")
			r.expect(0, "release", withQueue, "a", tick)
			r.expect(0, "release", withQueue, "b")
		}
		r.equal("keys", r.server.Keys(), nameOnly)
	})
}

func TestForeignValueAtTheQueueKeyIsUntouched(t *testing.T) {
	eachForeignValue(t, queueKey, func(r *rig) {
		for _, limit := range []string{exclusive, "1"} {
			r.take("a", limit)
			r.equal("queued", r.expect(0, "acquire", withQueue, "b", lease, limit, place)[3], int64(0))
			r.equal("waiters", r.run("inspect", withQueue)[1], int64(0))
			r.expect(0, "release", withQueue, "b")
			r.expect(1, "release", withQueue, "a")
		}
		r.equal("keys", r.server.Keys(), []string{queueKey})
	})
}

func TestForeignValueAtTheFenceKeyIsUntouched(t *testing.T) {
	eachForeignValue(t, fenceKey, func(r *rig) {
		r.refused("acquire", withFence, "a", lease)
		r.take("a", exclusive)
		r.refused("resume", []string{name, fenceKey}, "b", lease, "a")
	})
}

func TestNobodyOwnsTheMarker(t *testing.T) {
	r := newRig(t)
	r.take("a", "0")
	before := r.writes()
	r.expect(0, "extend", nameOnly, marker, lease)
	r.expect(0, "release", withQueue, marker)
	r.expect(0, "resume", nameOnly, "b", lease, marker)
	r.equal("writes", r.writes(), before)
}

func TestInspectWritesNothing(t *testing.T) {
	r := newRig(t)
	r.expect(1, "acquire", withQueue, "expired", tick, "0")
	r.take("a", "0")
	r.wait("dead", exclusive, tick)
	r.wait("live", "0", place)
	r.pass(2 * tick)
	before := r.writes()
	r.equal("report", r.run("inspect", withQueue)[:3], []any{int64(1), int64(1), "a"})
	r.equal("writes", r.writes(), before)
}

// Some hosts read a script's text to find the commands and keys that it uses.
func TestCallsSpellOutTheirCommandAndKey(t *testing.T) {
	mention := regexp.MustCompile(`\bredis\b`)
	allowed := regexp.MustCompile(`^redis\.(error_reply\(|acl_check_cmd, '[A-Z]+', KEYS\[1\],|p?call\(('TIME'\)|'PUBLISH',|'[A-Z]+', KEYS\[[1-3]\][,)]))`)
	paths, _ := filepath.Glob("*.lua")
	if len(paths) == 0 {
		t.Fatal("no scripts")
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, at := range mention.FindAllIndex(source, -1) {
			if rest := source[at[0]:]; !allowed.Match(rest) {
				t.Errorf("%s: %.60q", path, rest)
			}
		}
	}
}

func TestTheFastPathIsOnlyForAFreeNameWithNoQueue(t *testing.T) {
	for _, limit := range []string{exclusive, "brief"} {
		r := newRig(t)
		granted, err := r.script("acquire").Do(r.conn, 2, name, queueKey, "a", lease, limit)
		r.check(err)
		r.equal("a brief reply", granted == int64(1), limit == "brief")
		r.holders(map[string]int64{"a": 9})
		r.expect(1, "acquire", withQueue, "a", lease, limit) // a repeat
		r.wait("b", exclusive, place)
		r.server.Do("DEL", name)
		r.equal("the holder", r.expect(0, "acquire", withQueue, "c", lease, limit)[1], "b")
	}
}

// The fast path leaves a part of the checks to SET.
func TestTheFastPathRefusesWhatTheRestDoes(t *testing.T) {
	r := newRig(t)
	for _, bad := range []string{"", "0", "-1", "+1", "1.5", "1e3", "0x10", "01", " 1", "1 ", "1\x00", "10000000000"} {
		r.refused("acquire", withQueue, "a", bad, "brief")
	}
	r.refused("acquire", withQueue, marker, lease, "brief")
}

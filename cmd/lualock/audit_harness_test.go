package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/cli/libraries/librariestest"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const longAgo = "1500000000123"

// jdk holds names and values that a real JDK serialized.
type jdk struct {
	Long, String []byte
	Names        []struct{ Plain, Java []byte }
}

func jdkFixtures(t *testing.T) (f jdk) {
	data, err := os.ReadFile("../../internal/protocol/legacy/testdata/fixtures.json")
	ok(t, err)
	ok(t, json.Unmarshal(data, &f))
	return f
}

// leak writes lock:1 to lock:n, with no TTL.
func leak(srv *redistest.Server, n int, value string) {
	const step = 50_000
	for from := 1; from <= n; from += step {
		srv.Do("EVAL", "for i = ARGV[1], ARGV[2] do redis.call('SET', 'lock:' .. i, ARGV[3]) end", 0, from, min(n, from+step-1), value)
	}
}

func newBackup(t testing.TB) string { return filepath.Join(t.TempDir(), "backup.jsonl") }

// dump maps each key to its content, and whether it expires.
func dump(srv *redistest.Server) map[string]string {
	all := map[string]string{}
	for _, key := range srv.Keys() {
		all[key] = fmt.Sprint(srv.Do("DUMP", key), srv.Do("PTTL", key) != int64(-1))
	}
	return all
}

func wantSame(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// field parses standard output as one JSON document, and returns the value at a dotted path.
func (o outcome) field(t testing.TB, path string) (value any) {
	t.Helper()
	ok(t, json.Unmarshal([]byte(o.stdout), &value))
	for _, step := range strings.Split(path, ".") {
		if list, isList := value.([]any); isList {
			value = list[step[0]-'0']
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}

// fields checks pairs of a path and its value.
func (o outcome) fields(t testing.TB, pairs ...any) outcome {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		want := pairs[i+1]
		if n, isInt := want.(int); isInt {
			want = float64(n)
		}
		if got := o.field(t, pairs[i].(string)); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s is %v, want %v:\n%.2000s", pairs[i], got, want, o.stdout)
		}
	}
	return o
}

// plant writes keys that other libraries really wrote: those of the given cases or, with none given, all.
// A key that had a TTL gets one that outlasts the test.
func plant(srv *redistest.Server, cases ...string) (planted []librariestest.Key) {
	for _, key := range librariestest.Keys() {
		if len(cases) > 0 && !slices.Contains(cases, key.Case) {
			continue
		}
		var args []any
		for _, arg := range key.Write[1:] {
			args = append(args, arg)
		}
		srv.Do(key.Write[0], args...)
		if key.TTLMs > 0 {
			srv.Do("EXPIRE", key.Key, 3600)
		}
		planted = append(planted, key)
	}
	return planted
}

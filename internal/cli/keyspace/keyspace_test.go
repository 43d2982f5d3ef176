package keyspace

import (
	"context"
	"errors"
	"fmt"
	"math/rand"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/protocol/legacy"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/wire"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

// masters are real servers that stand in for a Cluster. A key's length decides which one has it.
type masters struct {
	servers []*redistest.Server
	alter   func(wire.Request, *wire.Response) // may change a reply
}

func (m masters) Layout(context.Context) (layout wire.Layout, _ error) {
	for i := range m.servers {
		layout.Masters = append(layout.Masters, strconv.Itoa(i))
	}
	return layout, nil
}

func (m masters) Start(c wire.Request, done func(wire.Response)) {
	i, err := strconv.Atoi(c.Node)
	if err != nil {
		i = len(c.Key) % len(m.servers)
	}
	var r wire.Response
	r.Reply, r.Err = m.servers[i].Try(c.Command, c.Args...)
	if r.Reply = asRedigo(r.Reply); m.alter != nil {
		m.alter(c, &r)
	}
	done(r)
}

func asRedigo(reply any) any {
	switch reply := reply.(type) {
	case string:
		return []byte(reply)
	case []any:
		for i := range reply {
			reply[i] = asRedigo(reply[i])
		}
	}
	return reply
}

func batches(t *testing.T, m masters, glob string) (all []Batch) {
	t.Helper()
	err := Scan{Reader: Reader{Servers: m}, Wrapped: true, Pattern: ParsePattern(glob)}.Keys(context.Background(), func(b Batch) error {
		all = append(all, b)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func scanned(t *testing.T, m masters, glob string) (names []string) {
	t.Helper()
	for _, batch := range batches(t, m, glob) {
		for _, key := range batch.Keys {
			names = append(names, key.Name)
		}
	}
	slices.Sort(names)
	return names
}

func serialize(name string) string {
	content := strings.NewReplacer("\x00", "\xc0\x80", "🔒", "\xed\xa0\xbd\xed\xb4\x92").Replace(name)
	return legacy.JavaString + string([]byte{byte(len(content) >> 8), byte(len(content))}) + content
}

func TestASerializedNameIsFoundOnceWheneverRedisMatchesItsPlainForm(t *testing.T) {
	srv, random := redistest.Get(t), rand.New(rand.NewSource(1))
	word := func(pieces ...string) (s string) {
		for range 1 + random.Intn(4) {
			s += pieces[random.Intn(len(pieces))]
		}
		return s
	}
	for range 150 {
		name := word("a", "b", "t", "-", "]", "*", `\`, "\x00", "锁", "🔒")
		srv.Do("MSET", name, 1, serialize(name), 1)
	}
	found := 0
	for range 300 {
		glob := word("a", "t", "*", "*", "*", "?", "????", "[", "]", "[^", "[a-c]", "[b-]]", `\`, "\x00", "锁", "🔒", "\xf0")
		var want []string
		for _, match := range srv.Do("KEYS", glob).([]any) {
			want = append(want, match.(string))
			if _, isJava := legacy.DecodeName(match.(string)); !isJava {
				want = append(want, serialize(match.(string)))
			}
		}
		slices.Sort(want)
		want = slices.Compact(want)
		if got := scanned(t, masters{servers: []*redistest.Server{srv}}, glob); !slices.Equal(got, want) {
			t.Fatalf("%q found\n%q, want\n%q", glob, got, want)
		}
		found += len(want)
	}
	if found < 1000 {
		t.Fatalf("only %d matches: the patterns test too little", found)
	}
}

func TestEachMasterIsScannedOnItsOwnClock(t *testing.T) {
	m := masters{servers: []*redistest.Server{redistest.Get(t), redistest.Get(t)}, alter: func(c wire.Request, r *wire.Response) {
		if c.Command == "TIME" {
			r.Reply = []any{[]byte("100" + c.Node), []byte("0")}
		}
	}}
	m.servers[0].Do("SET", "kk", "even")
	m.servers[1].Do("SET", "k", "odd")
	want := []Batch{
		{[]Key{{"kk", NoTTL, "string", "even", 4, nil}}, time.Unix(1000, 0)},
		{[]Key{{"k", NoTTL, "string", "odd", 3, nil}}, time.Unix(1001, 0)},
	}
	if got := batches(t, m, "k*"); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAKeyThatScanRepeatsIsVisitedOnce(t *testing.T) {
	srv, rewound := redistest.Get(t), false
	srv.Do("MSET", "k1", 1, "k2", 1)
	m := masters{[]*redistest.Server{srv}, func(c wire.Request, r *wire.Response) {
		if c.Command == "SCAN" && !rewound {
			// A cursor with only a high bit set starts a small table again.
			r.Reply.([]any)[0], rewound = []byte("1048576"), true
		}
	}}
	if got := scanned(t, m, "k*"); !slices.Equal(got, []string{"k1", "k2"}) {
		t.Fatalf("visited %q", got)
	}
}

func TestTheMemoryOfKeysIsBoundedAndCoversTheLatest(t *testing.T) {
	seen := newRecent()
	const n = 2*recentKeys + 10
	for i := range n {
		seen.repeats(strconv.Itoa(i))
	}
	if !seen.repeats(strconv.Itoa(n-recentKeys)) || seen.repeats("0") {
		t.Fatal("want the latest keys remembered, and the first forgotten")
	}
}

func TestAKeyThatGoesWhileItIsReadIsNoEmptyString(t *testing.T) {
	srv := redistest.Get(t)
	srv.Do("MSET", "k:goes", "v", "k:empty", "")
	m := masters{[]*redistest.Server{srv}, func(c wire.Request, r *wire.Response) {
		if ttl, _ := redis.Int(r.Reply, nil); c.Key == "k:goes" && ttl == NoTTL {
			srv.Do("DEL", c.Key)
		}
	}}
	if got := scanned(t, m, "k*"); !slices.Equal(got, []string{"k:empty"}) {
		t.Fatalf("visited %q", got)
	}
}

func TestASpecificPatternHasALetterOrDigitOfItsOwn(t *testing.T) {
	for glob, want := range map[string]bool{
		"lock:*": true, "*7": true, "锁*": true, `\a*`: true, `\[a]`: true, "[a]b": true,
		"*": false, "*:*": false, "?*": false, "[a-z]*": false, `[\]a]*`: false, "*[abc": false, "[^a]*": false, `\**`: false, "\xff*": false,
	} {
		if got := ParsePattern(glob).Specific(); got != want {
			t.Errorf("%q: got %v", glob, got)
		}
	}
}

func TestAWalkThatCannotRememberEveryKeyDoesNotStartAgain(t *testing.T) {
	for keys, wantErr := range map[int]error{2 * recentKeys: nil, 2*recentKeys + 1: errServersChanged} {
		// The second page comes on a new connection.
		visits, connection := 0, uint64(0)
		servers := pages(func(cursor string) wire.Response {
			var names []any
			if connection = min(connection+1, 2); cursor != "0" {
				for i := range keys {
					names = append(names, []byte(strconv.Itoa(i)))
				}
			}
			return wire.Response{Reply: []any{[]byte(map[string]string{"0": "1", "1": "0"}[cursor]), names}, Connection: connection}
		})
		err := Scan{Reader: Reader{Servers: servers}, Pattern: ParsePattern("*")}.Names(context.Background(), func(names []string) error {
			visits += len(names)
			return nil
		})
		if !errors.Is(err, wantErr) || visits != keys {
			t.Errorf("%d visits to %d keys, and then %v", visits, keys, err)
		}
	}
}

// pages is one server that answers only SCAN.
type pages func(cursor string) wire.Response

func (pages) Layout(context.Context) (wire.Layout, error) {
	return wire.Layout{Masters: []string{"only"}}, nil
}

func (p pages) Start(c wire.Request, done func(wire.Response)) {
	if c.Command == "SCAN" {
		done(p(c.Args[0].(string)))
	}
}

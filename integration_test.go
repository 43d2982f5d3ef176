package lualock_test

// The library's six promises, on real Redis.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func awkwardNames() []string {
	names := []string{
		" padded ", "订单:42", "nul\x00byte", "\xff\xfe", "line\r\nbreak", "UPPER", "a{b}c", "{", "}{", "*", "%s %d",
		"'); redis.call('FLUSHALL') --", "\xac\xed\x00\x05t\x00\x04lock", strings.Repeat("n", 4096),
	}
	random := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		name := make([]byte, 1+random.IntN(64))
		for i := range name {
			name[i] = byte(random.UintN(256))
		}
		names = append(names, string(name))
	}
	return names
}

// The bug that this library exists for: a lock taken under one spelling of its
// name and deleted under another.
func TestTheNameIsTheKeyInEveryOperation(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s)
	ok(t, c.Ping(ctx))
	for _, name := range awkwardNames() {
		before := len(p.Commands())
		l := acquire(t, c, name)
		equal(t, "the keyspace", fmt.Sprintf("%q", s.Keys()), fmt.Sprintf("%q", []string{name}))
		heldBy(t, s, l)
		ok(t, l.Extend(ctx, time.Minute))
		_, err := c.Inspect(ctx, name)
		ok(t, err)
		ok(t, l.Release())
		l, err = c.TryAcquire(ctx, name)
		ok(t, err)
		ok(t, c.Revoke(ctx, name, l.Token()))
		is(t, l.Release(), lualock.ErrLost)

		var sent []string
		for _, cmd := range p.Commands()[before:] {
			key := cmd[1]
			if cmd[0] != "SET" {
				key = cmd[3]
			}
			equal(t, "the key of "+verb(cmd), key, name)
			sent = append(sent, verb(cmd))
		}
		equal(t, "what was sent", strings.Join(sent, " "), "SET extend inspect release acquire release release")
		noKeys(t, s)
	}
}

func TestNoKeyIsEverWithoutATTL(t *testing.T) {
	// With no scripts loaded, an acquire of a key that is held takes three commands.
	for cut := 1; cut <= 3; cut++ {
		for _, fault := range []redistest.Action{redistest.CutBefore, redistest.CutAfter} {
			t.Run(fmt.Sprint("command ", cut), func(t *testing.T) {
				s := server(t)
				p := redistest.NewProxy(t, s.Addr)
				c := open(t, p.URL())
				ok(t, c.Ping(ctx))
				s.Do("SET", "job", "rival", "PX", 60_000)
				commands := make(chan int, 1)
				commands <- 0
				p.OnCommand(func([]string) redistest.Action {
					n := <-commands + 1
					defer func() { commands <- n }()
					for _, key := range s.Keys() {
						if s.Do("PTTL", key) == int64(-1) {
							t.Errorf("%q has no TTL before command %d", key, n)
						}
					}
					if n != cut {
						return redistest.Forward
					}
					s.Do("DEL", "job")
					return fault
				})
				l := acquire(t, c, "job")
				if left := pttl(s, "job"); left <= 0 || left > 30*time.Second {
					t.Fatalf("the key's TTL is %v", left)
				}
				ok(t, l.Release())
				noKeys(t, s)
			})
		}
	}
}

func TestOnlyTheOwnerReleasesOrExtends(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	for name, act := range map[string]func(*lualock.Lock) error{
		"release": (*lualock.Lock).Release,
		"extend":  func(l *lualock.Lock) error { return l.Extend(ctx, time.Hour) },
	} {
		a := acquire(t, c, name)
		s.Do("PEXPIRE", name, 1) // the server ends A's lease, and A does not know
		b := acquire(t, c, name, lualock.WithLabel("B"))
		is(t, act(a), lualock.ErrLost)
		for _, nearMiss := range []lualock.Token{b.Token()[:36], b.Token() + " ", lualock.Token(strings.ToLower(string(b.Token())))} {
			is(t, c.Revoke(ctx, name, nearMiss), lualock.ErrLost)
		}
		heldBy(t, s, b)
		if left := pttl(s, name); left > 30*time.Second {
			t.Fatalf("A stretched B's lease to %v", left)
		}
	}
}

func TestAHolderThatIsCutOffKnowsBeforeARivalAcquires(t *testing.T) {
	s := server(t)
	c, p := proxied(t, s, lualock.WithCommandTimeout(time.Second))
	holding := acquire(t, c, "job", lualock.WithTTL(2*time.Second), lualock.WithSafetyMargin(700*time.Millisecond)).Context()
	p.Blackhole()
	acquire(t, open(t, s.URL()), "job")
	is(t, context.Cause(holding), lualock.ErrLost)
}

func TestADeletedLockIsReportedAndNotRecreated(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	extended, released := acquire(t, c, "extended"), acquire(t, c, "released")
	renewed := acquire(t, c, "renewed", lualock.WithTTL(3*time.Second))
	s.Do("FLUSHALL")

	is(t, extended.Extend(ctx, time.Minute), lualock.ErrLost)
	is(t, context.Cause(extended.Context()), lualock.ErrLost)
	is(t, released.Release(), lualock.ErrLost)
	is(t, released.Release(), lualock.ErrLost)
	mentions(t, causeOf(t, renewed.Context()), "was deleted")
	noKeys(t, s)
}

func TestThePublishedScriptsWorkOnTheLibrarysLocks(t *testing.T) {
	s := server(t)
	c := open(t, s.URL())
	eval := func(verb string, args ...any) any {
		return s.Do("EVAL", append([]any{scripts()[verb], 1, "job"}, args...)...)
	}
	equal(t, "acquire.lua", eval("acquire", "theirs", 60_000).([]any)[0], any(int64(1)))
	_, err := c.TryAcquire(ctx, "job")
	is(t, err, lualock.ErrHeld)
	equal(t, "release.lua", eval("release", "theirs"), any(int64(1)))

	l := acquire(t, c, "job")
	equal(t, "acquire.lua", eval("acquire", "theirs", 60_000).([]any)[0], any(int64(0)))
	equal(t, "extend.lua", eval("extend", string(l.Token()), 60_000), any(int64(1)))
	equal(t, "release.lua", eval("release", string(l.Token())), any(int64(1)))
	noKeys(t, s)
}

// A limit that the docs tell: the library cannot prevent this, and does report it.
func TestARestartThatLosesWritesGivesTwoHolders(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{})
	first := acquire(t, open(t, s.URL()), "job", lualock.WithTTL(time.Hour))
	s.Restart()
	second := acquire(t, open(t, s.URL()), "job")
	ok(t, first.Context().Err())
	is(t, first.Release(), lualock.ErrLost)
	heldBy(t, s, second)
}

const counterProcesses, counterWorkers, counterRounds = 8, 8, 10

func init() {
	roles["count"] = func(url string) error {
		c, err := lualock.Open(url)
		if err != nil {
			return err
		}
		err = inParallel(counterWorkers, func(int) error {
			conn, err := redis.DialURL(url)
			if err != nil {
				return err
			}
			defer conn.Close()
			for i := 0; i < counterRounds && err == nil; i++ {
				err = c.Do(ctx, "counter:lock", func(context.Context, *lualock.Lock) error {
					n, err := redis.Int(conn.Do("GET", "counter"))
					if err == nil {
						_, err = conn.Do("SET", "counter", n+1)
					}
					return err
				})
			}
			return err
		})
		return errors.Join(err, c.Close())
	}
}

func TestProcessesThatShareACounterLoseNothing(t *testing.T) {
	s := redistest.Get(t) // not parallel: it takes every core
	s.Do("SET", "counter", 0)
	var children []child
	for range counterProcesses {
		children = append(children, spawn(t, "count", s.URL()))
	}
	for _, child := range children {
		ok(t, child.Wait())
	}
	equal(t, "the counter", s.Do("GETSET", "counter", 0), any(fmt.Sprint(counterProcesses*counterWorkers*counterRounds)))
	s.Do("DEL", "counter")
	noKeys(t, s)
}

package behaviour_test

// Logins, transports and the restrictions of managed servers.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// user makes an ACL user with the given rules and returns its URL.
func user(s *redistest.Server, rules string) string {
	args := []any{"SETUSER", "app", "reset", "on", ">hunter2"}
	for _, rule := range strings.Fields(rules) {
		if !strings.HasPrefix(s.Version(), "6.0") || !strings.HasSuffix(rule, "channels") && rule[0] != '&' {
			args = append(args, rule) // 6.0 has no rules for channels
		}
	}
	s.Do("ACL", args...)
	return "redis://app:hunter2@" + s.Addr
}

// wholeCycle takes, extends, waits for, inspects and releases a lock.
func wholeCycle(t *testing.T, c *lualock.Client, name string) {
	t.Helper()
	l := Acquire(t, c, name)
	OK(t, l.Extend(ctx, time.Minute))
	_, err := c.TryAcquire(ctx, name)
	Is(t, err, lualock.ErrHeld)
	waiter := AcquireLater(ctx, c, name)
	_, err = c.Acquire(ctx, name, lualock.WithMaxWait(300*time.Millisecond))
	Mentions(t, err, "deadline exceeded")
	state, err := c.Inspect(ctx, name)
	OK(t, err)
	Equal(t, "the holder", state.Holders[0].Token, l.Token())
	OK(t, l.Release())
	OK(t, Granted(t, waiter).Release())
}

func TestTheDefaultsWorkUnderTightACLs(t *testing.T) {
	for _, rules := range []string{
		"~* allchannels +@all -script -config -info -wait -time -ping -cluster",
		"~app:* resetchannels +@all -@dangerous",
		"~app:job +@all -@pubsub",
		"~* +@all -@hash",
	} {
		t.Run(rules, func(t *testing.T) {
			s := Server(t)
			c := Open(t, user(s, rules))
			wholeCycle(t, c, "app:job")
			OK(t, c.Close())
			NoKeys(t, s)
		})
	}
}

func TestScriptsMayBeFlushedDuringAHold(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	l := Acquire(t, c, "job", lualock.WithTTL(1500*time.Millisecond))
	OK(t, l.Extend(ctx, time.Second))
	s.Do("SCRIPT", "FLUSH")
	before := l.ValidUntil()
	redistest.Eventually(t, "a renewal", func() bool { return l.ValidUntil().After(before) })
	OK(t, l.Release())
	NoKeys(t, s)
}

func TestAFullServerStillExtendsAndReleases(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	l := Acquire(t, c, "job")
	s.Do("CONFIG", "SET", "maxmemory", 1)
	_, err := c.Acquire(ctx, "other")
	Is(t, err)
	Mentions(t, err, "OOM")
	OK(t, l.Extend(ctx, time.Minute))
	OK(t, l.Release())
	NoKeys(t, s)
}

func TestPermanentFaultsFailAtOnceAndShowNoPassword(t *testing.T) {
	s := Server(t)
	url := user(s, "~app:* +@all")
	for url, want := range map[string]string{
		strings.Replace(url, "hunter2", "hunter3", 1): "WRONGPASS",
		url + "/99": "out of range",
		url:         "NOPERM",
	} {
		_, err := Open(t, url).Acquire(Within(t, Patience), "job")
		Is(t, err)
		Mentions(t, err, want)
		Equal(t, "a password is shown", strings.Contains(err.Error(), "hunter"), false)
	}
}

func TestTheURLChoosesTheUserAndDatabase(t *testing.T) {
	s := Server(t)
	Acquire(t, Open(t, user(s, "~* +@all")+"/3"), "job")
	NoKeys(t, s)
	Mentions(t, errors.New(s.Do("INFO", "keyspace").(string)), "db3:keys=1")

	s.Do("ACL", "SETUSER", "open", "on", "nopass", "~app:*", "+@all")
	_, err := Open(t, "redis://open:@"+s.Addr).Acquire(ctx, "job")
	Mentions(t, err, "NOPERM")
}

func TestCredentialsAreAskedAtEachDial(t *testing.T) {
	s := Server(t)
	user(s, "~* +@all")
	var password atomic.Value
	password.Store("hunter2")
	c, p := Proxied(t, s, lualock.WithCredentials(func(context.Context) (string, string, error) {
		return "app", password.Load().(string), nil
	}))
	l := Acquire(t, c, "job")
	s.Do("ACL", "SETUSER", "app", "resetpass", ">rotated")
	password.Store("rotated")
	p.Cut()
	OK(t, l.Release())
	Equal(t, "logins", Count(p, "AUTH"), 2)
}

func TestTLSAndUnixSockets(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t, redistest.Options{TLS: true, Unix: true, Args: []string{"--requirepass", "hunter2"}})
	secure := "rediss://:hunter2@" + s.TLSAddr
	wholeCycle(t, Open(t, secure, lualock.WithDialOptions(redis.DialTLSConfig(s.TLSConfig()))), "tls")
	wholeCycle(t, Open(t, fmt.Sprintf("unix://:hunter2@%s?db=1", s.Socket)), "unix")

	_, err := Open(t, secure).Acquire(Within(t, Patience), "job")
	Is(t, err)
	Mentions(t, err, "certificate")
	_, err = Open(t, "redis://"+s.Addr).Acquire(Within(t, Patience), "job")
	Is(t, err)
	Mentions(t, err, "NOAUTH")
}

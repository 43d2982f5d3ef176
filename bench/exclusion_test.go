//go:build linux

package main

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	syncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/redigo"
	"github.com/gomodule/redigo/redis"
	goredis "github.com/redis/go-redis/v9"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) { os.Exit(redistest.Main(m)) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// excludes checks both directions. try returns a nil release if the peer finds the lock held.
func excludes(t *testing.T, client *lualock.Client, try func() (release func() error)) {
	defer client.Close()
	ours, err := client.TryAcquire(t.Context(), "job")
	ok(t, err)
	if try() != nil {
		t.Fatal("the peer took our lock")
	}
	ok(t, ours.Release()) // so the peer's attempt has left it alone

	var release func() error
	redistest.Eventually(t, "the peer has the lock", func() bool { // a quorum's last release may be under way
		release = try()
		return release != nil
	})
	if _, err := client.TryAcquire(t.Context(), "job"); !errors.Is(err, lualock.ErrHeld) {
		t.Fatalf("TryAcquire of the peer's lock = %v", err)
	}
	ok(t, release())
	ours, err = client.Acquire(t.Context(), "job", lualock.WithMaxWait(20*time.Second))
	ok(t, err)
	ok(t, ours.Release())
}

func tryRedsync(t *testing.T, servers ...*redistest.Server) func() func() error {
	var pools []syncredis.Pool
	for _, s := range servers {
		pools = append(pools, redigo.NewPool(&redis.Pool{Dial: func() (redis.Conn, error) { return redis.Dial("tcp", s.Addr) }}))
	}
	return func() func() error {
		mutex := redsync.New(pools...).NewMutex("job", redsync.WithExpiry(time.Minute))
		err := mutex.TryLock()
		if errors.As(err, new(*redsync.ErrTaken)) {
			return nil
		}
		ok(t, err)
		return (*redsyncHold)(mutex).Release
	}
}

func TestRedsyncAndLualockExcludeEachOther(t *testing.T) {
	s := redistest.Get(t)
	client, err := lualock.Open(s.URL())
	ok(t, err)
	excludes(t, client, tryRedsync(t, s))
}

func TestRedsyncAndAQuorumExcludeEachOther(t *testing.T) {
	a, b, c := redistest.Get(t), redistest.Get(t), redistest.Get(t)
	client, err := lualock.OpenQuorum([]string{a.URL(), b.URL(), c.URL()})
	ok(t, err)
	excludes(t, client, tryRedsync(t, a, b, c))
}

func TestRedislockAndLualockExcludeEachOther(t *testing.T) {
	s := redistest.Get(t)
	client, err := lualock.Open(s.URL())
	ok(t, err)
	conn := goredis.NewClient(&goredis.Options{Addr: s.Addr})
	defer conn.Close()
	excludes(t, client, func() func() error {
		lock, err := redislock.Obtain(t.Context(), conn, "job", time.Minute, nil)
		if errors.Is(err, redislock.ErrNotObtained) {
			return nil
		}
		ok(t, err)
		return (*redislockHold)(lock).Release
	})
}

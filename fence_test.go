//go:build unix

package lualock_test

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func fenceOf(t *testing.T, l *lualock.Lock) int64 {
	t.Helper()
	fence, fenced := l.Fence()
	equal(t, "fenced", fenced, true)
	return fence
}

func init() {
	roles["fenced"] = func(url string) error {
		c, err := lualock.Open(url, quiet)
		if err != nil {
			return err
		}
		l, err := c.Acquire(ctx, "job", lualock.WithFence(), lualock.WithTTL(time.Second))
		if err != nil {
			return err
		}
		fence, _ := l.Fence()
		fmt.Println(fence)
		_, err = bufio.NewReader(os.Stdin).ReadString('\n')
		fmt.Println(l.Context().Err())
		return err
	}
}

func TestAPausedHoldersFenceIsLowerThanItsSuccessors(t *testing.T) {
	s := server(t)
	a := spawn(t, "fenced", s.URL())
	stale, err := strconv.ParseInt(receive(t, a.lines), 10, 64)
	ok(t, err)
	ok(t, a.Process.Signal(syscall.SIGSTOP))
	b := acquire(t, open(t, s.URL()), "job", lualock.WithFence())
	if fenceOf(t, b) <= stale {
		t.Fatalf("B's fence is %d, and A's %d", fenceOf(t, b), stale)
	}
	_, err = fmt.Fprintln(a.input)
	ok(t, err)
	ok(t, a.Process.Signal(syscall.SIGCONT))
	equal(t, "A's context on waking", receive(t, a.lines), "context canceled")
	heldBy(t, s, b)
}

func TestFenceKeysGoByThemselvesAndFencesStillRise(t *testing.T) {
	s := redistest.Get(t) // not parallel: it takes every core
	c := open(t, s.URL(), lualock.WithDefaults(lualock.WithFence()), lualock.WithCommandTimeout(patience))
	const workers, each = 100, 1000
	fences := make([]int64, workers)
	ok(t, inParallel(workers, func(i int) error {
		for n := range each {
			l, err := c.Acquire(ctx, fmt.Sprint(i, ":", n))
			if err != nil {
				return err
			}
			fences[i], _ = l.Fence()
			if err := l.Release(); err != nil {
				return err
			}
		}
		return nil
	}))
	// Expiring each key now stands in for the minute that its TTL would take.
	equal(t, "keys that are no fence or would outlive a minute", s.Do("EVAL", `
		local odd = 0
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local left = redis.call('PTTL', key)
			if left < 0 or left > 60000 or not key:find(':lualock:fence{', 1, true) then odd = odd + 1 end
			redis.call('PEXPIRE', key, 0)
		end
		return odd`, 0), any(int64(0)))
	noKeys(t, s)
	for i, before := range fences {
		if after := fenceOf(t, acquire(t, c, fmt.Sprint(i, ":", each-1))); after <= before {
			t.Fatalf("a fence went from %d to %d", before, after)
		}
	}
}

func TestResumeGetsAFenceOnlyIfItAsks(t *testing.T) {
	c := open(t, server(t).URL())
	first := acquire(t, c, "job", lualock.WithFence())
	plain, err := c.Resume(ctx, "job", first.Token())
	ok(t, err)
	defer func() { is(t, plain.Release(), lualock.ErrLost) }()
	_, fenced := plain.Fence()
	equal(t, "fenced", fenced, false)
	last, err := c.Resume(ctx, "job", plain.Token(), lualock.WithFence())
	ok(t, err)
	equal(t, "a higher fence", fenceOf(t, last) > fenceOf(t, first), true)
	ok(t, last.Release())
}

func TestAFenceThatCannotBeHadFailsWithTheReason(t *testing.T) {
	s := server(t)
	_, err := open(t, user(s, "~job +@all")).Acquire(ctx, "job", lualock.WithFence())
	is(t, err)
	mentions(t, err, "NOPERM")
	s.Do("SET", "job:lualock:fence{job}", 42)
	_, err = open(t, s.URL()).Acquire(ctx, "job", lualock.WithFence())
	mentions(t, err, "fence key holds something else")
	equal(t, "the keys", len(s.Keys()), 1)
}

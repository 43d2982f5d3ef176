//go:build unix

package behaviour_test

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func fenceOf(t *testing.T, l *lualock.Lock) int64 {
	t.Helper()
	fence, fenced := l.Fence()
	Equal(t, "fenced", fenced, true)
	return fence
}

func init() {
	Roles["fenced"] = func(url string) error {
		c, err := lualock.Open(url, Quiet)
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
	s := Server(t)
	a := Spawn(t, "fenced", s.URL())
	stale, err := strconv.ParseInt(Receive(t, a.Lines), 10, 64)
	OK(t, err)
	OK(t, a.Process.Signal(syscall.SIGSTOP))
	b := Acquire(t, Open(t, s.URL()), "job", lualock.WithFence())
	if fenceOf(t, b) <= stale {
		t.Fatalf("B's fence is %d, and A's %d", fenceOf(t, b), stale)
	}
	_, err = fmt.Fprintln(a.Input)
	OK(t, err)
	OK(t, a.Process.Signal(syscall.SIGCONT))
	Equal(t, "A's context on waking", Receive(t, a.Lines), "context canceled")
	HeldBy(t, s, b)
}

func TestFenceKeysGoByThemselvesAndFencesStillRise(t *testing.T) {
	s := redistest.Get(t) // not parallel: it takes every core
	c := Open(t, s.URL(), lualock.WithDefaults(lualock.WithFence()), lualock.WithCommandTimeout(Patience))
	const workers, each = 100, 1000
	fences := make([]int64, workers)
	OK(t, InParallel(workers, func(i int) error {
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
	Equal(t, "keys that are no fence or would outlive a minute", s.Do("EVAL", `
		local odd = 0
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local left = redis.call('PTTL', key)
			if left < 0 or left > 60000 or not key:find(':lualock:fence{', 1, true) then odd = odd + 1 end
			redis.call('PEXPIRE', key, 0)
		end
		return odd`, 0), any(int64(0)))
	NoKeys(t, s)
	for i, before := range fences {
		if after := fenceOf(t, Acquire(t, c, fmt.Sprint(i, ":", each-1))); after <= before {
			t.Fatalf("a fence went from %d to %d", before, after)
		}
	}
}

func TestResumeGetsAFenceOnlyIfItAsks(t *testing.T) {
	c := Open(t, Server(t).URL())
	first := Acquire(t, c, "job", lualock.WithFence())
	plain, err := c.Resume(ctx, "job", first.Token())
	OK(t, err)
	defer func() { Is(t, plain.Release(), lualock.ErrLost) }()
	_, fenced := plain.Fence()
	Equal(t, "fenced", fenced, false)
	last, err := c.Resume(ctx, "job", plain.Token(), lualock.WithFence())
	OK(t, err)
	Equal(t, "a higher fence", fenceOf(t, last) > fenceOf(t, first), true)
	OK(t, last.Release())
}

func TestAFenceThatCannotBeHadFailsWithTheReason(t *testing.T) {
	s := Server(t)
	_, err := Open(t, user(s, "~job +@all")).Acquire(ctx, "job", lualock.WithFence())
	Is(t, err)
	Mentions(t, err, "NOPERM")
	s.Do("SET", "job:lualock:fence{job}", 42)
	_, err = Open(t, s.URL()).Acquire(ctx, "job", lualock.WithFence())
	Mentions(t, err, "fence key holds something else")
	Equal(t, "the keys", len(s.Keys()), 1)
}

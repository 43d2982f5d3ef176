package behaviour_test

// What becomes of a detached hold on a quorum when a Resume does not win it.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// detach leaves a hold on all three servers for an hour.
func (q three) detach(t *testing.T, c *lualock.Client) lualock.Token {
	l := Acquire(t, c, "job")
	q.awaitAllHave(t, l)
	token, err := l.Detach(ctx, time.Hour)
	OK(t, err)
	for _, s := range q.servers {
		s.Do("PEXPIRE", "job", time.Hour.Milliseconds()) // Detach waits only for a majority
	}
	return token
}

func awaitDetached(t *testing.T, s *redistest.Server, token lualock.Token) {
	t.Helper()
	redistest.Eventually(t, "the hold is back, for its hour", func() bool {
		return s.Do("GET", "job") == string(token) && PTTL(s, "job") > 55*time.Minute
	})
}

func TestAResumeThatFailsGivesTheHoldBack(t *testing.T) {
	for name, c := range map[string]struct {
		third   func(q three)
		timeout time.Duration
		wait    time.Duration
	}{
		"the third server is down":    {func(q three) { q.proxies[2].Refuse() }, time.Second, Patience},
		"the third has another racer": {func(q three) { q.servers[2].Do("SET", "job", "third racer", "PX", 600_000) }, time.Second, Patience},
		// The Resume must not wait for the command timeout, because the key that it has won on one server expires long before.
		"the third server hangs": {func(q three) { q.proxies[2].Blackhole() }, time.Hour, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			q := newThree(t)
			token := q.detach(t, q.open(t))
			q.servers[1].Do("SET", "job", "second racer", "PX", 600_000)
			c.third(q)
			defer q.proxies[2].Heal()
			worker := q.open(t, lualock.WithCommandTimeout(c.timeout))
			_, err := worker.Resume(Within(t, c.wait), "job", token, lualock.WithTTL(2*time.Second))
			Equal(t, "the call may be repeated", errors.Is(err, lualock.ErrUnavailable), true)
			awaitDetached(t, q.servers[0], token)
		})
	}
}

func TestACancelledResumeGivesTheHoldBack(t *testing.T) {
	q := newThree(t)
	c := q.open(t, lualock.WithCommandTimeout(Patience))
	token := q.detach(t, c)
	request, cancel := context.WithCancel(ctx)
	var arrivals []<-chan struct{}
	var gates []func()
	q.load("resume")
	for _, p := range q.proxies {
		arrived, proceed := HoldBack(t, p, "resume")
		arrivals, gates = append(arrivals, arrived), append(gates, proceed)
	}
	failed := make(chan error, 1)
	go func() {
		_, err := c.Resume(request, "job", token)
		failed <- err
	}()
	for _, arrived := range arrivals {
		Receive(t, arrived)
	}
	cancel()
	Is(t, Receive(t, failed), context.Canceled)
	for _, proceed := range gates {
		proceed()
	}
	for i, s := range q.servers {
		redistest.Eventually(t, "there and back", func() bool { return Count(q.proxies[i], "resume") == 2 })
		awaitDetached(t, s, token)
	}
}

func TestCloseDuringAResumeIsSureOnlyIfAMajorityHasTheHoldBack(t *testing.T) {
	for without, want := range map[int][]error{1: {lualock.ErrClosed}, 2: {lualock.ErrClosed, lualock.ErrUnavailable}} {
		t.Run(fmt.Sprint(without, " without the hold"), func(t *testing.T) {
			q := newThree(t)
			q.load("resume")
			c := q.open(t, lualock.WithCommandTimeout(Patience))
			token := q.detach(t, c)
			var requests atomic.Int32
			for i, p := range q.proxies {
				// The servers without the hold answer first. All answers are slow, so that after a split vote the
				// client waits for the last one.
				p.SetDelay(time.Duration(200+20*i) * time.Millisecond)
				p.OnCommand(func(cmd []string) redistest.Action {
					if Verb(cmd) != "resume" {
						return redistest.Forward
					}
					if requests.Add(1) == 1 {
						go func() { _ = c.Close() }()
					}
					if isGiveBack := cmd[4] == string(token); isGiveBack && i < without {
						q.servers[i].Do("DEL", "job")
					}
					return redistest.Forward
				})
			}
			_, err := c.Resume(ctx, "job", token)
			Is(t, err, want...)
		})
	}
}

func TestAResumeTriesAgainAfterASplit(t *testing.T) {
	q := newThree(t)
	c := q.open(t, lualock.WithCommandTimeout(Patience))
	token := q.detach(t, c)
	q.proxies[2].Refuse()
	q.servers[1].Do("SET", "job", "racer", "PX", 600_000)
	resumed := make(chan Acquired, 1)
	go func() {
		l, err := c.Resume(ctx, "job", token, lualock.WithTTL(time.Minute))
		resumed <- Acquired{Lock: l, Err: err}
	}()
	redistest.Eventually(t, "the split", func() bool { return Count(q.proxies[1], "resume") > 2 })
	q.servers[1].Do("SET", "job", string(token), "PX", 600_000) // the racer gives its part back
	l := Granted(t, resumed)
	for _, s := range q.servers[:2] {
		HeldBy(t, s, l)
		Equal(t, "a minute is left", PTTL(s, "job") <= time.Minute, true)
	}
}

// "Its part" is the one server that the losing Resume won. The other Resume may not have heard that it has a majority,
// and then needs that server for its next try.
func TestAnOutvotedResumeGivesItsPartBackForAShortTime(t *testing.T) {
	for rival, want := range map[string]bool{"racer": true, "": false} {
		t.Run("the majority has "+cmp.Or(rival, "nobody"), func(t *testing.T) {
			q := newThree(t)
			q.load("resume")
			c := q.open(t, lualock.WithCommandTimeout(time.Minute))
			token := q.detach(t, c)
			for i, s := range q.servers[:2] {
				if s.Do("DEL", "job"); rival != "" {
					s.Do("SET", "job", rival, "PX", 600_000)
				}
				q.proxies[i].OnCommand(func([]string) redistest.Action {
					for q.servers[2].Do("GET", "job") == string(token) && Count(q.proxies[2], "resume") < 2 {
						time.Sleep(time.Millisecond) // until the loser has its part
					}
					return redistest.Forward
				})
			}
			_, err := c.Resume(ctx, "job", token, lualock.WithTTL(time.Hour))
			Is(t, err, lualock.ErrLost)
			if !want {
				KeysGo(t, q.servers[2])
				return
			}
			redistest.Eventually(t, "the part is back", func() bool { return q.servers[2].Do("GET", "job") == string(token) })
			Equal(t, "it lasts for two command timeouts at most", PTTL(q.servers[2], "job") <= 2*time.Minute, true)
		})
	}
}

func TestGivingBackDoesNotRenewAHoldThatWasNeverMoved(t *testing.T) {
	q := newThree(t)
	q.load("resume")
	c := q.open(t, lualock.WithCommandTimeout(Patience))
	token := q.detach(t, c)
	for _, p := range q.proxies {
		Once(p, "resume", redistest.Reply("-ERR not now\r\n"))
	}
	if _, err := c.Resume(ctx, "job", token, lualock.WithTTL(24*time.Hour)); err == nil {
		t.Fatal("a refused Resume succeeded")
	}
	OK(t, c.Close()) // it waits for the request that gives the hold back
	for _, s := range q.servers {
		awaitDetached(t, s, token)
		Equal(t, "an hour is left at most", PTTL(s, "job") <= time.Hour, true)
	}
}

func TestAResumeDoesNotTakeItsOwnFirstTokenForARival(t *testing.T) {
	for _, wait := range []time.Duration{0, Patience} {
		t.Run(fmt.Sprint("with a wait of ", wait), func(t *testing.T) {
			q := newThree(t)
			q.load("resume")
			token := q.detach(t, q.open(t))
			q.servers[1].Do("SET", "job", "racer", "PX", 600_000)
			// The other two servers run the first request, and one of their replies is lost. For a while, every later
			// request with that request's token fails too.
			faultEnds := sync.OnceValue(func() time.Time { return time.Now().Add(2500 * time.Millisecond) })
			for i, onFirst := range map[int]redistest.Action{0: redistest.Forward, 2: redistest.CutAfter} {
				var mu sync.Mutex
				var first string
				q.proxies[i].OnCommand(func(cmd []string) redistest.Action {
					mu.Lock()
					defer mu.Unlock()
					switch {
					case Verb(cmd) != "resume":
					case first == "":
						first = cmd[4]
						return onFirst
					case slices.Contains(cmd, first) && (wait == 0 || time.Now().Before(faultEnds())):
						return redistest.CutBefore
					}
					return redistest.Forward
				})
			}
			worker := q.open(t, lualock.WithCommandTimeout(time.Second))
			l, err := worker.Resume(ctx, "job", token, lualock.WithTTL(time.Hour), lualock.WithMaxWait(wait))
			if wait == 0 {
				Is(t, err, lualock.ErrUnavailable)
				return
			}
			OK(t, err)
			HeldBy(t, q.servers[0], l)
		})
	}
}

// The hold is on two servers only, so it cannot do without the one that is out of reach.
func TestAResumeRidesOutTheOutageOfAQuorumUnderOneToken(t *testing.T) {
	q := newThree(t)
	q.load("resume")
	token := q.detach(t, q.open(t))
	q.servers[2].Do("DEL", "job")
	worker := q.open(t, lualock.WithCommandTimeout(time.Second))
	moved := failAfterTheMove(q.proxies[1])
	resumed := resumeLater(ctx, worker, token, lualock.WithMaxWait(Patience), lualock.WithTTL(time.Hour))
	Receive(t, moved)
	first, start := q.servers[1].Do("GET", "job"), time.Now()
	redistest.Eventually(t, "it has asked for longer than a command timeout", func() bool {
		return Count(q.proxies[0], "resume") > 3 && time.Since(start) > time.Second
	})
	q.proxies[1].Heal()
	Equal(t, "the token", any(string(Granted(t, resumed).Token())), first)
}

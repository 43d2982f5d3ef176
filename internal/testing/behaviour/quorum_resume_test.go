package behaviour_test

// What becomes of a detached hold on a quorum when a Resume does not win it.

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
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
		// Its part would expire long before the command timeout.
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

// The other racer may not have heard that it has a majority, and then needs this part for its next try.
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
	q := newThree(t)
	q.load("resume")
	token := q.detach(t, q.open(t))
	// Each server runs the first request. Its reply is lost, and so is all else about that token.
	for _, p := range q.proxies {
		var mu sync.Mutex
		var first string
		p.OnCommand(func(cmd []string) redistest.Action {
			mu.Lock()
			defer mu.Unlock()
			switch {
			case Verb(cmd) != "resume":
			case first == "":
				first = cmd[4]
				return redistest.CutAfter
			case slices.Contains(cmd, first):
				return redistest.CutBefore
			}
			return redistest.Forward
		})
	}
	_, err := q.open(t, lualock.WithCommandTimeout(time.Second)).Resume(ctx, "job", token, lualock.WithTTL(time.Hour))
	Is(t, err, lualock.ErrUnavailable)
}

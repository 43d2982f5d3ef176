package behaviour_test

// Calls about a hold that exists, on a quorum whose servers disagree.

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// laggard is far longer than an acquire waits for a slow server.
const laggard = 300 * time.Millisecond

func TestACallAboutAHoldWaitsForTheServerThatDecides(t *testing.T) {
	calls := map[string]func(*lualock.Client, *lualock.Lock) error{
		"Release": func(_ *lualock.Client, l *lualock.Lock) error { return l.Release() },
		"Extend":  func(_ *lualock.Client, l *lualock.Lock) error { return l.Extend(ctx, time.Hour) },
		"Revoke":  func(c *lualock.Client, l *lualock.Lock) error { return c.Revoke(ctx, "job", l.Token()) },
		"Resume": func(c *lualock.Client, l *lualock.Lock) error {
			resumed, err := c.Resume(ctx, "job", l.Token())
			if err != nil {
				return err
			}
			return resumed.Release()
		},
		"Inspect": func(c *lualock.Client, l *lualock.Lock) error {
			state, err := c.Inspect(ctx, "job")
			if err == nil && state.Holders[0].Token != l.Token() {
				return lualock.ErrLost
			}
			return err
		},
	}
	for name, call := range calls {
		for slowServer, want := range map[string]error{"has the hold": nil, "has a rival": lualock.ErrLost} {
			t.Run(name+", the slow server "+slowServer, func(t *testing.T) {
				q := newThree(t)
				c := q.open(t, lualock.WithCommandTimeout(Patience))
				l := Acquire(t, c, "job", lualock.WithTTL(time.Hour))
				q.awaitAllHave(t, l)
				q.servers[0].Do("SET", "job", "rival", "PX", 600_000)
				if want != nil {
					q.servers[2].Do("SET", "job", "rival", "PX", 600_000)
				}
				q.proxies[2].SetDelay(laggard)
				if err := call(c, l); !errors.Is(err, want) {
					t.Fatalf("got %v, want %v", err, want)
				}
			})
		}
	}
}

func TestASplitReleaseIsNeitherDoneNorLost(t *testing.T) {
	q := newThree(t)
	c := q.open(t, lualock.WithCommandTimeout(time.Second))
	l := Acquire(t, c, "job", lualock.WithTTL(time.Hour))
	q.split(t, l)
	Is(t, l.Release(), lualock.ErrUnavailable)
}

func TestALostReplyExcusesAQuorumsReleaseOnlyBeforeTheDeadline(t *testing.T) {
	for name, want := range map[string]error{"in time": nil, "late": lualock.ErrLost} {
		t.Run(name, func(t *testing.T) {
			q := newThree(t)
			c := q.open(t, lualock.WithCommandTimeout(Patience))
			l := Acquire(t, c, "job", lualock.WithTTL(3*time.Second), lualock.WithoutRenewal())
			q.awaitAllHave(t, l)
			deadline := l.ValidUntil()
			for i, p := range q.proxies {
				q.servers[i].Do("SCRIPT", "LOAD", Scripts()["release"])
				var lose sync.Once
				p.OnCommand(func(cmd []string) (action redistest.Action) {
					if want != nil && time.Now().Before(deadline) {
						// The next attempt is made after this reply, and so after the deadline.
						time.Sleep(time.Until(deadline))
						return redistest.Reply("-LOADING not yet\r\n")
					}
					if Verb(cmd) == "release" {
						lose.Do(func() { action = redistest.CutAfter })
					}
					return action
				})
			}
			if err := l.Release(); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		})
	}
}

func TestAWaitersCleanUpDoesNotWaitForAServerThatHangs(t *testing.T) {
	q := newThree(t)
	c := q.open(t, lualock.WithCommandTimeout(time.Hour))
	q.proxies[0].Blackhole()
	defer q.proxies[0].Heal()
	q.servers[1].Do("SET", "job", "rival", "PX", 600_000)
	waiter := AcquireLater(ctx, c, "job")
	redistest.Eventually(t, "several rounds", func() bool { return Count(q.proxies[2], "release") > 3 })
	q.servers[1].Do("DEL", "job")
	OK(t, Granted(t, waiter).Release())
}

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
			worker := q.open(t, lualock.WithCommandTimeout(c.timeout))
			_, err := worker.Resume(Within(t, c.wait), "job", token, lualock.WithTTL(2*time.Second))
			Equal(t, "the call may be repeated", errors.Is(err, lualock.ErrUnavailable), true)
			awaitDetached(t, q.servers[0], token)
			q.proxies[2].Heal()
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
	for i, p := range q.proxies {
		q.servers[i].Do("SCRIPT", "LOAD", Scripts()["resume"])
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

func TestAResumeThatAnotherHasWonLeavesNothingBehind(t *testing.T) {
	q := newThree(t)
	c := q.open(t)
	token := q.detach(t, c)
	for i, s := range q.servers[:2] {
		s.Do("SET", "job", "winner", "PX", 600_000)
		q.proxies[i].OnCommand(func([]string) redistest.Action {
			for q.servers[2].Do("GET", "job") == string(token) && Count(q.proxies[2], "resume") < 3 {
				time.Sleep(time.Millisecond) // until the loser has its part
			}
			return redistest.Forward
		})
	}
	_, err := c.Resume(ctx, "job", token)
	Is(t, err, lualock.ErrLost)
	KeysGo(t, q.servers[2])
}

package behaviour_test

// Calls about a hold that exists, on a quorum whose servers disagree.

import (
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

func TestALostReplyDoesNotOutvoteAServersNo(t *testing.T) {
	q := newThree(t)
	q.load("release")
	l := Acquire(t, q.open(t, lualock.WithCommandTimeout(Patience)), "job", lualock.WithTTL(time.Hour))
	q.awaitAllHave(t, l)
	q.servers[0].Do("SET", "job", "rival", "PX", 600_000)
	q.servers[2].Do("SET", "job", "rival", "PX", 600_000)
	Once(q.proxies[2], "release", redistest.CutAfter)
	q.proxies[0].SetDelay(laggard)
	Is(t, l.Release(), lualock.ErrUnavailable)
}

// load loads a script on every server, so that no request has to be sent a second time with its source.
func (q three) load(verb string) {
	for _, s := range q.servers {
		s.Do("SCRIPT", "LOAD", Scripts()[verb])
	}
}

func TestALostReplyExcusesAQuorumsReleaseOnlyBeforeTheDeadline(t *testing.T) {
	for name, want := range map[string]error{"in time": nil, "late": lualock.ErrLost} {
		t.Run(name, func(t *testing.T) {
			q := newThree(t)
			c := q.open(t, lualock.WithCommandTimeout(Patience))
			l := Acquire(t, c, "job", lualock.WithTTL(3*time.Second), lualock.WithoutRenewal())
			q.awaitAllHave(t, l)
			deadline := l.ValidUntil()
			q.load("release")
			for _, p := range q.proxies {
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

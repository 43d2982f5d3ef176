package behaviour_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// three is a quorum of three servers, each behind a proxy.
type three struct {
	servers []*redistest.Server
	proxies []*redistest.Proxy
	urls    []string
}

func newThree(t *testing.T) (q three) {
	t.Parallel()
	for range 3 {
		s := redistest.Get(t)
		p := redistest.NewProxy(t, s.Addr)
		q.servers, q.proxies, q.urls = append(q.servers, s), append(q.proxies, p), append(q.urls, p.URL())
	}
	return q
}

func (q three) open(t *testing.T, opts ...lualock.ClientOption) *lualock.Client {
	c, err := lualock.OpenQuorum(q.urls, append(opts, Quiet)...)
	OK(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func (q three) awaitAllHave(t *testing.T, l *lualock.Lock) {
	for _, s := range q.servers {
		redistest.Eventually(t, "the server has the lock", func() bool { return s.Do("GET", l.Name()) == string(l.Token()) })
	}
}

// tokensOf lists the token of each call of a script that has two keys.
func tokensOf(p *redistest.Proxy, verb string) (tokens []string) {
	for _, cmd := range p.Commands() {
		if Verb(cmd) == verb {
			tokens = append(tokens, cmd[5])
		}
	}
	return tokens
}

func TestAQuorumReturnsAsSoonAsTwoOfThreeAnswer(t *testing.T) {
	q := newThree(t)
	c := q.open(t, lualock.WithCommandTimeout(time.Hour))
	q.proxies[0].Blackhole()
	defer q.proxies[0].Heal()
	wholeCycle(t, c, "job")
	OK(t, c.Ping(ctx))

	// The two that answer disagree, and the one that hangs is not waited for.
	q.servers[1].Do("SET", "split", "rival", "PX", 600_000)
	_, err := c.TryAcquire(Within(t, Patience), "split")
	Is(t, err, lualock.ErrHeld)
	KeysGo(t, q.servers[2])
}

func TestAQuorumsSlowServerGetsNoAcquireThatHasBeenReleased(t *testing.T) {
	for name, opts := range map[string][]lualock.Option{"withdrawn": {lualock.WithMaxWait(0)}, "started over": nil} {
		t.Run(name, func(t *testing.T) {
			q := newThree(t)
			slow, reachable := q.proxies[2], make(chan struct{})
			dial := redis.DialContextFunc(func(ctx context.Context, network, addr string) (net.Conn, error) {
				if addr == slow.Addr {
					select {
					case <-reachable:
					case <-ctx.Done():
					}
				}
				return new(net.Dialer).DialContext(ctx, network, addr)
			})
			c := q.open(t, lualock.WithDialOptions(dial), lualock.WithCommandTimeout(Patience))
			for _, s := range q.servers[:2] {
				s.Do("SET", "job", "rival", "PX", 600_000)
			}
			AcquireLater(ctx, c, "job", opts...)
			redistest.Eventually(t, "the clean-up", func() bool { return Count(q.proxies[0], "release") > 0 })
			close(reachable)
			released := tokensOf(q.proxies[0], "release")[0]
			redistest.Eventually(t, "the slow server's clean-up", func() bool { return slices.Contains(tokensOf(slow, "release"), released) })
			Equal(t, "the slow server was asked to grant that token", slices.Contains(tokensOf(slow, "acquire"), released), false)
		})
	}
}

func TestAQuorumCleansUpAMinorityGrant(t *testing.T) {
	q := newThree(t)
	c := q.open(t)
	for _, s := range q.servers[:2] {
		s.Do("SET", "job", "rival", "PX", 600_000)
	}
	_, err := c.TryAcquire(ctx, "job", lualock.WithTTL(time.Hour))
	Is(t, err, lualock.ErrHeld)
	Mentions(t, err, "rival")
	redistest.Eventually(t, "the clean-up", func() bool { return Count(q.proxies[2], "release") > 0 })
	KeysGo(t, q.servers[2])

	waiter := AcquireLater(ctx, c, "job", lualock.WithTTL(time.Hour), lualock.WithLabel("waiter"))
	redistest.Eventually(t, "several rounds", func() bool { return Count(q.proxies[2], "release") > 5 })
	q.servers[0].Do("DEL", "job")
	l := Granted(t, waiter)
	Equal(t, "the label", l.Token().Label(), "waiter")
	OK(t, l.Release())
	KeysGo(t, q.servers[2])

	released := map[string]bool{}
	for _, cmd := range q.proxies[2].Commands() {
		if Verb(cmd) == "release" {
			released[cmd[5]] = true
		} else if Verb(cmd) == "acquire" && released[cmd[5]] {
			t.Fatalf("%s was asked for after its release", cmd[5])
		}
	}
}

func TestAQuorumRenewsByMajority(t *testing.T) {
	q := newThree(t)
	l := Acquire(t, q.open(t, lualock.WithCommandTimeout(time.Second)), "job", lualock.WithTTL(2*time.Second))
	q.awaitAllHave(t, l)
	q.proxies[0].Refuse()
	first := l.ValidUntil()
	redistest.Eventually(t, "a whole lease of renewals", func() bool { return l.ValidUntil().Sub(first) > 2*time.Second })
	q.proxies[1].Refuse()
	cause := CauseOf(t, l.Context())
	Is(t, cause, lualock.ErrLost)
	Mentions(t, cause, "no renewal was confirmed")
}

func TestAQuorumsLockIsLostWithItsMajority(t *testing.T) {
	q := newThree(t)
	c := q.open(t)
	extended, released := Acquire(t, c, "extended"), Acquire(t, c, "released")
	q.awaitAllHave(t, extended)
	q.awaitAllHave(t, released)
	q.servers[0].Do("FLUSHALL")
	OK(t, extended.Extend(ctx, time.Minute))
	Equal(t, "the holder", Inspect(t, c, "extended").Holders[0].Token, extended.Token())
	q.servers[1].Do("FLUSHALL")
	Is(t, extended.Extend(ctx, time.Minute), lualock.ErrLost)
	Is(t, extended.Release(), lualock.ErrLost)
	q.proxies[2].Blackhole() // so that it is the two refusals that decide
	Is(t, released.Release(), lualock.ErrLost)
	Equal(t, "holders", len(Inspect(t, c, "released").Holders), 0)
	q.proxies[2].Heal()
	KeysGo(t, q.servers[2])
}

func TestAQuorumAllowsForElapsedTimeAndDrift(t *testing.T) {
	q := newThree(t)
	c := q.open(t)
	OK(t, c.Ping(ctx))
	for _, p := range q.proxies {
		p.SetDelay(100 * time.Millisecond)
	}
	l := Acquire(t, c, "job", lualock.WithTTL(100*time.Second), lualock.WithSafetyMargin(0))
	if trusted := time.Until(l.ValidUntil()); trusted > 99*time.Second-200*time.Millisecond {
		t.Fatalf("trusted for %v", trusted)
	}
	_, err := c.TryAcquire(ctx, "brief", lualock.WithTTL(100*time.Millisecond))
	Is(t, err, lualock.ErrUnavailable)
}

func TestAQuorumWithNoMajoritySaysWhy(t *testing.T) {
	q := newThree(t)
	q.proxies[0].Refuse()
	q.proxies[1].Refuse()
	_, err := q.open(t, lualock.WithCommandTimeout(time.Second)).TryAcquire(ctx, "job")
	Is(t, err, lualock.ErrUnavailable)
	Mentions(t, err, "no majority of the 3 servers")

	q.urls = []string{q.servers[0].URL() + "/99", q.servers[1].URL() + "/99", q.servers[2].URL()}
	_, err = q.open(t).Acquire(Within(t, Patience), "other")
	Is(t, err)
	Mentions(t, err, "out of range")
}

func TestQuorumClientsExcludeEachOther(t *testing.T) {
	q := newThree(t)
	q.proxies[2].Refuse()
	clients := []*lualock.Client{q.open(t), q.open(t), q.open(t), q.open(t)}
	q.servers[2].Do("SET", "counter", 0)
	OK(t, InParallel(len(clients), func(i int) (err error) {
		for n := 0; n < 10 && err == nil; n++ {
			err = clients[i].Do(Within(t, Patience), "job", func(context.Context, *lualock.Lock) error {
				if q.servers[2].Do("INCR", "counter") != int64(1) {
					return errors.New("two hold the lock")
				}
				q.servers[2].Do("DECR", "counter")
				return nil
			})
		}
		return err
	}))
}

func TestAQuorumRefusesWhatItCannotHonour(t *testing.T) {
	for _, urls := range [][]string{
		nil, {"redis://a", "redis://b", "rediss://u:p@A.:6379/2"}, {"redis://localhost", "redis://127.0.0.1"},
		{"unix:///a/b", "unix:///a//b"}, {"redis://a", "b"},
	} {
		_, err := lualock.OpenQuorum(urls)
		Is(t, err, lualock.ErrInvalid)
	}
	urls := []string{"unix:///nonexistent/a", "unix:///nonexistent/b", "unix:///nonexistent/c"}
	_, err := lualock.OpenQuorum(urls, lualock.WithDefaults(lualock.WithFence()))
	Is(t, err, errors.ErrUnsupported)
	c := three{urls: urls}.open(t)
	for _, opt := range []lualock.Option{lualock.WithFence(), lualock.WithShared(), lualock.WithSemaphore(2), lualock.WithMinReplicas(1), lualock.WithLegacyTakeover()} {
		_, err := c.Acquire(ctx, "job", opt)
		Is(t, err, errors.ErrUnsupported)
	}
}

// split leaves the lock on the last server alone: the first is down and the second has lost it.
func (q three) split(t *testing.T, l *lualock.Lock) {
	q.awaitAllHave(t, l)
	q.proxies[0].Refuse()
	q.servers[1].Do("DEL", l.Name())
}

func TestAQuorumsMinorityExtendsNothing(t *testing.T) {
	q := newThree(t)
	l := Acquire(t, q.open(t, lualock.WithCommandTimeout(time.Second)), "job", lualock.WithTTL(time.Hour))
	q.split(t, l)
	before := l.ValidUntil()
	Is(t, l.Extend(ctx, 2*time.Hour), lualock.ErrUnavailable)
	Equal(t, "the deadline", l.ValidUntil(), before)
}

func TestAQuorumsMinorityResumesNothing(t *testing.T) {
	q := newThree(t)
	c := q.open(t, lualock.WithCommandTimeout(time.Second))
	l := Acquire(t, c, "job", lualock.WithTTL(time.Hour))
	q.split(t, l)
	_, err := c.Resume(ctx, "job", l.Token())
	Is(t, err, lualock.ErrUnavailable)
	q.proxies[0].Heal()
}

// The server that was asked first lets the key expire first, and the majority goes with it.
func TestAQuorumsLeaseCountsFromTheEarliestRequest(t *testing.T) {
	for name, earlyAnswersLast := range map[string]bool{"answered first": false, "answered last": true} {
		t.Run(name, func(t *testing.T) {
			q := newThree(t)
			q.proxies[0].Refuse()
			for _, s := range q.servers {
				s.Do("SCRIPT", "FLUSH")
			}
			// The late server does not know the script, so its request is sent a second time.
			early, late := q.servers[1], q.servers[2]
			early.Do("SCRIPT", "LOAD", Scripts()["acquire"])
			askedEarly, answerEarly := HoldBack(t, q.proxies[1], "acquire")
			askedLate, answerLate := HoldBack(t, q.proxies[2], "acquire")
			pending := AcquireLater(ctx, q.open(t, lualock.WithCommandTimeout(Patience)), "job",
				lualock.WithTTL(100*time.Second), lualock.WithSafetyMargin(0))
			Receive(t, askedEarly)
			Receive(t, askedLate)
			between := time.Now()

			first, answerFirst, answerSecond := early, answerEarly, answerLate
			if earlyAnswersLast {
				first, answerFirst, answerSecond = late, answerLate, answerEarly
			}
			answerFirst()
			redistest.Eventually(t, "the first grant", func() bool { return len(first.Keys()) > 0 })
			answerSecond()
			const lessDrift = 99*time.Second - 2*time.Millisecond
			if trusted := Granted(t, pending).ValidUntil().Sub(between); trusted > lessDrift {
				t.Fatalf("trusted for %v from a time after the earliest request, want at most %v", trusted, lessDrift)
			}
		})
	}
}

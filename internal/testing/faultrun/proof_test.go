//go:build unix

package faultrun

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
)

// The tests here show that the checker can fail, on real histories.

func TestTheCheckerCatchesAReleaseWithoutTheTokenCheck(t *testing.T) {
	t.Parallel()
	release := readScript(t, "release")
	swap := &scriptSwap{
		Hash:   release.hash,
		Source: strings.Replace(release.source, "local held = holds(lock, token)", "local held = lock.kind ~= 'none'", 1),
	}
	if swap.Source == release.source {
		t.Fatal("the token check was not found in release.lua")
	}

	// No fault is needed here, because a cancelled wait ends with a release.
	r := startRun(t, startOneServer(t), orders{Swap: swap})
	if !await(func() bool {
		return slices.ContainsFunc(r.check().violations, func(b breach) bool { return b.rule == overlap })
	}) {
		t.Errorf("the checker saw no overlap in %d holds", len(r.history.holds))
	}
}

// A scriptSwap sends Source in place of the script with that Hash.
type scriptSwap struct{ Hash, Source string }

func (s *scriptSwap) pool(url string) *redis.Pool {
	return &redis.Pool{DialContext: func(ctx context.Context) (redis.Conn, error) {
		conn, err := redis.DialURLContext(ctx, url)
		return swappingConn{conn, s}, err
	}}
}

type swappingConn struct {
	redis.Conn
	swap *scriptSwap
}

func (c swappingConn) Send(cmd string, args ...any) error {
	if cmd == "EVALSHA" && args[0] == c.swap.Hash {
		cmd, args = "EVAL", append([]any{c.swap.Source}, args[1:]...)
	}
	return c.Conn.Send(cmd, args...)
}

func TestTheCheckerCatchesALockLostInAFailoverUnlessAllReplicasHadIt(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *deployment{"sentinel": startSentinel, "cluster": startCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// One slot, so one failover meets all three.
			const unguarded, guarded, earlier = "{a}unguarded", "{a}guarded", "{a}guarded earlier"
			d, h := start(t), newHistory(t)
			first, second := newContender(t, d, h), newContender(t, d, h)
			allReplicas := lualock.WithMinReplicas(d.allReplicas)

			first.want(nil, earlier, allReplicas)
			d.failOverWithout(t, d.masterOf(earlier), func() {
				first.want(nil, unguarded)
				first.want(lualock.ErrUnavailable, guarded, allReplicas)
			})
			d.settle()
			second.want(nil, unguarded)
			second.want(nil, guarded, allReplicas)
			second.want(lualock.ErrHeld, earlier, allReplicas)
			first.stopTrusting()
			second.stopTrusting()

			h.catchUp(t)
			got := check(h.holds, nil).violations
			if len(got) != 1 || got[0].rule != overlap || got[0].holds[0].Name != unguarded {
				t.Errorf("want one overlap, on %q; got %v", unguarded, got)
			}
		})
	}
}

// A contender is a client whose leases are too long to be renewed during a test.
type contender struct {
	t         *testing.T
	client    *lualock.Client
	journal   journal
	witnesses []*witness
}

func newContender(t *testing.T, d *deployment, h *history) *contender {
	client, err := lualock.Open(d.urls[0], lualock.WithLogger(quiet))
	must(t, err)
	c := &contender{t: t, client: client, journal: h.journal}
	t.Cleanup(func() {
		for _, w := range c.witnesses {
			_ = w.lock.Release() // one was lost on purpose
		}
		report(t, client.Close())
	})
	return c
}

// want asks for the lock. Only a grant is waited for.
func (c *contender) want(want error, name string, opts ...lualock.Option) {
	c.t.Helper()
	h, wait := hold{Limit: 1, TTL: time.Hour, Asked: now()}, time.Duration(0)
	if want == nil {
		wait = patience
	}
	lock, err := c.client.Acquire(context.Background(), name, append(opts, lualock.WithTTL(h.TTL), lualock.WithMaxWait(wait))...)
	if err == nil {
		c.witnesses = append(c.witnesses, c.journal.witness(lock, h))
	}
	if !errors.Is(err, want) {
		c.t.Errorf("acquire %q: got %v, want %v", name, err, want)
	}
}

func (c *contender) stopTrusting() {
	for _, w := range c.witnesses {
		w.stopTrusting()
	}
}

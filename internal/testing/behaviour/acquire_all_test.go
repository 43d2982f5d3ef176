package behaviour_test

// What AcquireAll sends, and what it holds at each step.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// accounts returns n names in sorted order.
func accounts(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("account:%04d", i))
	}
	return names
}

type groupResult struct {
	group *lualock.Group
	err   error
}

func acquireAllLater(ctx context.Context, c *lualock.Client, names []string, opts ...lualock.Option) <-chan groupResult {
	result := make(chan groupResult, 1)
	go func() {
		g, err := c.AcquireAll(ctx, names, opts...)
		result <- groupResult{g, err}
	}()
	return result
}

func grantedGroup(t *testing.T, pending <-chan groupResult) *lualock.Group {
	t.Helper()
	r := Receive(t, pending)
	OK(t, r.err)
	return r.group
}

// replyGate keeps all replies from a client until it has written so many bytes.
type replyGate struct {
	unwritten atomic.Int64
	shut      atomic.Bool
	opened    chan struct{}
	open      func()
}

type gatedConn struct {
	net.Conn
	gate *replyGate
}

func (c gatedConn) Write(b []byte) (int, error) {
	if c.gate.shut.Load() && c.gate.unwritten.Add(-int64(len(b))) <= 0 {
		c.gate.open()
	}
	return c.Conn.Write(b)
}

func (c gatedConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.gate.shut.Load() {
		<-c.gate.opened
	}
	return n, err
}

func TestAGroupAsksForAllItsNamesBeforeAnyAnswer(t *testing.T) {
	t.Parallel()
	for _, topology := range []string{"one server", "sentinel", "cluster", "quorum"} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			d := deployments[topology](t, redistest.TopologyOptions{})
			gate := &replyGate{opened: make(chan struct{})}
			gate.open = sync.OnceFunc(func() { close(gate.opened) })
			defer gate.open()
			c := d.open(t, lualock.WithCommandTimeout(Patience), lualock.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, addr)
				return gatedConn{conn, gate}, err
			}))
			OK(t, grantedGroup(t, acquireAllLater(ctx, c, Numbered("warm", 30))).Release())

			gate.unwritten.Store(1000 * 150) // a request has some 180 bytes
			gate.shut.Store(true)
			g := grantedGroup(t, acquireAllLater(ctx, c, accounts(1000), lualock.WithTTL(time.Hour)))
			OK(t, g.Release())
			locksGo(t, d.servers)
		})
	}
}

func TestAFreeGroupCostsTwoCommandsAName(t *testing.T) {
	c, p := Proxied(t, Server(t), lualock.WithCommandTimeout(Patience))
	g := grantedGroup(t, acquireAllLater(ctx, c, accounts(100), lualock.WithTTL(time.Hour)))
	Equal(t, "acquires, extensions and releases", [...]int{Count(p, "acquire"), Count(p, "extend"), Count(p, "release")}, [...]int{100, 100, 0})
	OK(t, g.Release())
}

func TestAGroupWaitsHoldingTheEarlierNamesAndNoLaterOne(t *testing.T) {
	s := Server(t)
	var events journal
	c, rival := Open(t, s.URL(), events.option()), Open(t, s.URL())
	blocker := Acquire(t, rival, "b")
	pending := acquireAllLater(ctx, c, []string{"d", "c", "b", "a"}, lualock.WithTTL(time.Hour))
	AwaitWaiters(t, rival, "b", 1)
	Equal(t, "earlier names held", s.Do("EXISTS", "a"), any(int64(1)))
	Equal(t, "later names held", s.Do("EXISTS", "c", "d"), any(int64(0)))
	Equal(t, "the client's figures", [...]int{c.Stats().Held, c.Stats().Waiting}, [...]int{1, 1})
	OK(t, blocker.Release())
	OK(t, grantedGroup(t, pending).Release())
	OK(t, c.Close())
	Equal(t, "the events of a name that was given back once", events.of("d"), "acquire renew release")
	NoKeys(t, s)
}

func TestAGroupDoesNotQueueUntilALaterNameIsKnownToBeFree(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(300*time.Millisecond))
	rival := Open(t, s.URL())
	blocker := Acquire(t, rival, "a")
	// No release gets through for several command timeouts.
	faultEnds := time.Now().Add(time.Second)
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "release" && time.Now().Before(faultEnds) {
			return redistest.Reply("-LOADING not yet\r\n")
		}
		return redistest.Forward
	})
	pending := acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithTTL(time.Hour))
	AwaitWaiters(t, rival, "a", 1)
	Equal(t, "later names held", s.Do("EXISTS", "b"), any(int64(0)))
	OK(t, blocker.Release())
	_ = grantedGroup(t, pending).Release()
}

// The key is gone, but its waiter has not asked again yet. At that moment a plain SET would take the lock ahead of the waiter.
func TestAGroupNeverPassesAWaiter(t *testing.T) {
	for _, names := range [][]string{{"b"}, {"a", "b", "c"}} {
		t.Run(fmt.Sprint(names), func(t *testing.T) {
			s := Server(t)
			c := Open(t, s.URL())
			s.Do("SET", "b", "holder")
			s.Do("EVAL", Scripts()["acquire"], 2, "b", "b:lualock:queue{b}", "waiter", 3_600_000, "", 3_600_000, "", "")
			s.Do("DEL", "b")
			_, err := c.AcquireAll(ctx, names, lualock.WithMaxWait(time.Second))
			Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
			Equal(t, "the holder", s.Do("GET", "b"), any("waiter"))
		})
	}
}

func TestAGroupWithManyBusyNamesCostsAFewCommandsAName(t *testing.T) {
	for _, every := range []int{1, 2, 7} {
		t.Run(fmt.Sprint("one in ", every), func(t *testing.T) {
			s := Server(t)
			c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
			rival, names := Open(t, s.URL()), accounts(100)
			var blockers []*lualock.Lock
			for busy := range slices.Chunk(names, every) {
				blockers = append(blockers, Acquire(t, rival, busy[0], lualock.WithTTL(time.Hour)))
			}
			pending := acquireAllLater(ctx, c, names, lualock.WithTTL(time.Hour))
			for _, blocker := range blockers {
				AwaitWaiters(t, rival, blocker.Name(), 1)
				OK(t, blocker.Release())
			}
			g := grantedGroup(t, pending)
			// Count only the tries. The number of requests that a waiter sends depends on timing. Those requests are
			// longer, because they also ask for a place.
			tries := 0
			for _, cmd := range p.Commands() {
				if Verb(cmd) == "acquire" && len(cmd) == 8 {
					tries++
				}
			}
			if tries < len(names) || tries > 5*len(names) {
				t.Errorf("%d tries for %d names", tries, len(names))
			}
			OK(t, g.Release())
			NoKeys(t, s)
		})
	}
}

func TestAGroupFindsItsOwnGrantsAfterTheirRepliesWereLost(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(500*time.Millisecond))
	OK(t, c.Ping(ctx))
	p.OnReply(func([]byte) bool { return false })
	pending := acquireAllLater(ctx, c, accounts(20), lualock.WithTTL(time.Hour))
	redistest.Eventually(t, "the server has granted", func() bool { return len(s.Keys()) > 0 })
	p.Refuse()
	for range 2 { // each takes a command timeout, and so the group's first requests have failed
		_, err := c.Inspect(ctx, "job")
		Is(t, err, lualock.ErrUnavailable)
	}
	redistest.Eventually(t, "it counts as waiting", func() bool { return c.Stats().Waiting == 1 })
	p.OnReply(nil)
	p.Heal()
	_ = grantedGroup(t, pending).Release()
	KeysGo(t, s)
}

func TestAGroupAsksAgainForAGrantThatRanOutWhileAnotherWasAwaited(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	const ttl = 2 * time.Second
	var tries atomic.Int32
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "acquire" && tries.Add(1) == 20 {
			time.Sleep(ttl)
		}
		return redistest.Forward
	})
	OK(t, grantedGroup(t, acquireAllLater(ctx, c, accounts(20), lualock.WithTTL(ttl))).Release())
	NoKeys(t, s)
}

func TestAGroupDoesNotWaitBehindItsOwnDelayedAttempt(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
	rival := Open(t, s.URL())
	blocker := Acquire(t, rival, "a")
	delayed := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(delayed) })
	defer arrive()
	var once atomic.Bool
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "acquire" && cmd[3] == "b" && !once.Swap(true) {
			p.Cut()
			<-delayed
		}
		return redistest.Forward
	})
	pending := acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithTTL(time.Hour))
	AwaitWaiters(t, rival, "a", 1)
	arrive()
	redistest.Eventually(t, "the first attempt has run", func() bool { return s.Do("EXISTS", "b") == int64(1) })
	OK(t, blocker.Release())
	OK(t, grantedGroup(t, pending).Release())
	NoKeys(t, s)
}

func TestAGroupsWaitEndsThoughTheServerIsSilent(t *testing.T) {
	c, p := Proxied(t, Server(t), lualock.WithCommandTimeout(time.Hour))
	OK(t, c.Ping(ctx))
	p.Blackhole()
	defer p.Heal()
	pending := acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithMaxWait(100*time.Millisecond))
	Is(t, Receive(t, pending).err, context.DeadlineExceeded, lualock.ErrUnavailable)
}

func TestALargeGroupNearItsDeadlineIsNotTakenForOverload(t *testing.T) {
	s := Server(t)
	var log Log
	c, p := Proxied(t, s, log.Option(), lualock.WithCommandTimeout(Patience))
	p.SetDelay(250 * time.Millisecond)
	OK(t, c.Ping(ctx))
	_, err := c.AcquireAll(ctx, accounts(200), lualock.WithMaxWait(400*time.Millisecond))
	Equal(t, "time ran out", errors.Is(err, context.DeadlineExceeded), true)
	OK(t, c.Close())
	Equal(t, "lines about overload", len(log.Lines("overloaded")), 0)
	NoKeys(t, s)
}

func TestGroupsOfSharesAndOfFencedHolds(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	two := lualock.WithSemaphore(2)
	first := grantedGroup(t, acquireAllLater(ctx, c, []string{"a", "b", "c"}, two))
	second := Acquire(t, c, "b", two)
	_, err := c.AcquireAll(ctx, []string{"a", "b", "c"}, two, lualock.WithMaxWait(0))
	Is(t, err, lualock.ErrHeld, context.DeadlineExceeded)
	redistest.Eventually(t, "its shares are gone", func() bool { return len(Inspect(t, c, "a").Holders)+len(Inspect(t, c, "c").Holders) == 2 })
	OK(t, errors.Join(first.Release(), second.Release()))

	blocker := Acquire(t, c, "a", lualock.WithFence())
	pending := acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithFence())
	AwaitWaiters(t, c, "a", 1)
	between := Acquire(t, c, "b", lualock.WithFence())
	OK(t, errors.Join(between.Release(), blocker.Release()))
	g := grantedGroup(t, pending)
	Equal(t, "a name that was given back has a new fence", fenceOf(t, g.Lock("b")) > fenceOf(t, between), true)
	OK(t, g.Release())
}

func TestCloseDuringAGroupLeavesNoKey(t *testing.T) {
	for _, step := range []string{"acquire", "release", "extend"} {
		t.Run(step, func(t *testing.T) {
			s := Server(t)
			c, p := Proxied(t, s, lualock.WithCommandTimeout(Patience))
			if step == "release" {
				s.Do("SET", "account:0003", "rival")
			}
			// The server runs the step, and its answer comes only when the client is closing.
			closing := make(chan struct{})
			proceed := sync.OnceFunc(func() { close(closing) })
			defer proceed()
			var answered atomic.Bool
			p.OnReply(func([]byte) bool {
				if Count(p, step) > 0 {
					answered.Store(true)
					<-closing
				}
				return true
			})
			pending := acquireAllLater(ctx, c, accounts(20), lualock.WithMinHold(time.Hour))
			redistest.Eventually(t, "the server has answered", answered.Load)
			closeLater(t, c)
			proceed()
			r := Receive(t, pending)
			if r.err == nil { // the last confirmation can overtake Close
				Is(t, CauseOf(t, r.group.Context()), lualock.ErrClosed)
				OK(t, r.group.Release())
				return
			}
			Is(t, r.err, lualock.ErrClosed)
			OK(t, c.Close())
			if step == "release" {
				s.Do("DEL", "account:0003")
			}
			NoKeys(t, s)
		})
	}
}

func TestAGroupIsWholeWhenItIsGranted(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL(), lualock.WithCommandTimeout(Patience))
	blocker := Acquire(t, c, "b")
	pending := acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithTTL(time.Hour))
	AwaitWaiters(t, c, "b", 1)
	s.Do("SET", "a", "rival") // as after a restart
	OK(t, blocker.Release())
	Is(t, Receive(t, pending).err, lualock.ErrLost)
	Equal(t, "the keys left", fmt.Sprint(s.Keys()), "[a]")
}

func TestAGroupsConfirmationRidesOutAnOutage(t *testing.T) {
	s := Server(t)
	c, p := Proxied(t, s, lualock.WithCommandTimeout(300*time.Millisecond))
	faultEnds := sync.OnceValue(func() time.Time { return time.Now().Add(time.Second) })
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "extend" && time.Now().Before(faultEnds()) {
			return redistest.CutBefore
		}
		return redistest.Forward
	})
	g := grantedGroup(t, acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithTTL(time.Hour)))
	Equal(t, "it waited for the outage to end", time.Now().After(faultEnds()), true)
	_ = g.Release()
}

func TestAGroupsMinimumHoldCountsFromItsGrantAndItsMaximumFromEachMembers(t *testing.T) {
	s := Server(t)
	c := Open(t, s.URL())
	const wait = 500 * time.Millisecond
	blocker := Acquire(t, c, "b")
	pending := acquireAllLater(ctx, c, []string{"a", "b"}, lualock.WithMinHold(time.Hour), lualock.WithMaxHold(2*time.Hour))
	AwaitWaiters(t, c, "b", 1)
	firstHeld := time.Now()
	redistest.Eventually(t, "the first name has waited", func() bool { return time.Since(firstHeld) > wait })
	notGranted := time.Now()
	OK(t, blocker.Release())
	g := grantedGroup(t, pending)
	Is(t, g.Lock("a").Extend(ctx, time.Until(notGranted.Add(2*time.Hour-wait/2))), lualock.ErrInvalid)
	OK(t, g.Release())
	left := PTTL(s, "a")
	Equal(t, "the minimum ends an hour after the grant", time.Now().Add(left).After(notGranted.Add(time.Hour-wait/2)), true)
}

func TestAGroupThatRunsOutOfTimeBlamesTheServerOnlyIfThatHasFailed(t *testing.T) {
	for name, c := range map[string]struct {
		timeout time.Duration // a server that is silent for a third of it has failed
		busy    bool
		stallAt string
		want    []error
	}{
		"the server is answering":         {time.Hour, false, "extend", nil},
		"a name was busy":                 {time.Hour, true, "extend", []error{lualock.ErrHeld}},
		"the server has never answered":   {time.Hour, false, "acquire", []error{lualock.ErrUnavailable}},
		"the server has stopped for long": {2500 * time.Millisecond, false, "extend", []error{lualock.ErrUnavailable}},
	} {
		t.Run(name, func(t *testing.T) {
			s := Server(t)
			client, p := Proxied(t, s, lualock.WithCommandTimeout(c.timeout))
			rival := Open(t, s.URL())
			blocker := Acquire(t, rival, map[bool]string{true: "b", false: "other"}[c.busy])
			deadline := Within(t, 2*time.Second)
			p.OnCommand(func(cmd []string) redistest.Action {
				if Verb(cmd) == c.stallAt && deadline.Err() == nil {
					<-deadline.Done()
					time.Sleep(100 * time.Millisecond) // the answer is late, and not just in time
				}
				return redistest.Forward
			})
			pending := acquireAllLater(deadline, client, []string{"a", "b"}, lualock.WithTTL(time.Hour))
			if c.busy {
				AwaitWaiters(t, rival, "b", 1)
			}
			OK(t, blocker.Release())
			Is(t, Receive(t, pending).err, append(c.want, context.DeadlineExceeded)...)
			KeysGo(t, s)
		})
	}
}

// A quorum reports its servers' faults only after a command timeout. Before that, the missing answer is the only sign of a fault.
func TestAGroupBlamesAQuorumThatHasFallenSilent(t *testing.T) {
	q := newThree(t)
	q.load("extend")
	for _, p := range q.proxies {
		p.OnCommand(func(cmd []string) redistest.Action {
			if Verb(cmd) == "extend" {
				return redistest.MuteAfter
			}
			return redistest.Forward
		})
	}
	c := q.open(t, lualock.WithCommandTimeout(3600*time.Millisecond))
	_, err := c.AcquireAll(ctx, []string{"a", "b"}, lualock.WithMaxWait(3*time.Second))
	Is(t, err, context.DeadlineExceeded, lualock.ErrUnavailable)
}

func TestALostGroupGivesOneShortErrorAndOneWarning(t *testing.T) {
	s := Server(t)
	var log Log
	c := Open(t, s.URL(), log.Option(), lualock.WithCommandTimeout(Patience))
	g := grantedGroup(t, acquireAllLater(ctx, c, accounts(1000), lualock.WithTTL(time.Hour)))
	s.Do("FLUSHALL")
	err := g.Run(ctx, func(context.Context, *lualock.Group) error { return nil })
	Is(t, err, lualock.ErrLost)
	Mentions(t, err, "997 more")
	Equal(t, "the error is short", len(err.Error()) < 500, true)
	Equal(t, "a second Release", errors.Is(g.Release(), lualock.ErrLost), true)
	OK(t, c.Close())
	Equal(t, "warnings", len(log.Lines("lualock")), 1)
}

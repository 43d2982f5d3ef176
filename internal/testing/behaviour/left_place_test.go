package behaviour_test

// If a waiter gets the lock while it cannot use the queue, its place stays in the queue. The hold must then move to a
// new token. Otherwise, after a revoke, a hand-off to the old place would give the lock back to the revoked holder.

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestAPlaceLeftInAMigrationDoesNotHideARevocation(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	c, name := Open(t, cluster.URL()), "{left}"
	first := Acquire(t, c, name)
	waiter := Enqueue(ctx, t, c, name)
	m := cluster.BeginMigration(name, elsewhere(cluster, name))
	m.MoveKeys(name)
	OK(t, first.Release())
	l := Granted(t, waiter)

	OK(t, c.Revoke(ctx, name, l.Token()))
	rival, err := c.TryAcquire(ctx, name)
	OK(t, err)
	m.Finish()
	OK(t, rival.Release())
	Is(t, l.Release(), lualock.ErrLost)
}

// cutOff is a client whose ACL stops letting it use the queue of the lock "job".
type cutOff struct {
	*lualock.Client
	server *redistest.Server
	proxy  *redistest.Proxy
	holder *lualock.Lock
}

// newCutOff returns a client that can still use the queue, while another one holds the lock.
func newCutOff(t *testing.T, opts ...lualock.ClientOption) *cutOff {
	s := Server(t)
	c := &cutOff{server: s, proxy: redistest.NewProxy(t, s.Addr), holder: Acquire(t, Open(t, s.URL()), "job")}
	url := strings.Replace(user(s, "~* allchannels +@all"), s.Addr, c.proxy.Addr, 1)
	c.Client = Open(t, url, append([]lualock.ClientOption{lualock.WithCommandTimeout(Patience)}, opts...)...)
	// Load the scripts, so that each call is one command.
	LoadScripts(s)
	return c
}

func (c *cutOff) denyQueue() {
	c.server.Do("ACL", "SETUSER", "app", "resetkeys", "~job", "~job:lualock:fence*")
}
func (c *cutOff) allowQueue() { c.server.Do("ACL", "SETUSER", "app", "allkeys") }

// freeUnseen frees the lock without a hand-off, as an expiry does.
func (c *cutOff) freeUnseen() { c.server.Do("DEL", "job") }

func (c *cutOff) holderNow() string {
	holder, _ := c.server.Do("GET", "job").(string)
	return holder
}

func (c *cutOff) isFree(t *testing.T) {
	t.Helper()
	Equal(t, "keys of the lock", c.server.Do("EXISTS", "job"), any(int64(0)))
}

func TestAPlaceLeftBehindDoesNotHideARevocation(t *testing.T) {
	for kind, opt := range map[string]lualock.Option{
		"exclusive": lualock.WithLabel("exclusive"),
		"fenced":    lualock.WithFence(),
		"semaphore": lualock.WithSemaphore(2),
	} {
		t.Run(kind, func(t *testing.T) {
			c := newCutOff(t)
			waiter := Enqueue(ctx, t, c.Client, "job", opt)
			c.denyQueue()
			c.freeUnseen()
			l := Granted(t, waiter)
			fence, fenced := l.Fence()
			Equal(t, "it has a fence", fence > 0, fenced)

			OK(t, c.Revoke(ctx, "job", l.Token()))
			rival, err := c.TryAcquire(ctx, "job")
			OK(t, err)
			c.allowQueue()
			OK(t, rival.Release())
			Is(t, l.Release(), lualock.ErrLost)
			c.isFree(t)
		})
	}
}

func TestAPlaceWhoseReplyWasLostDoesNotHideARevocation(t *testing.T) {
	c := newCutOff(t)
	var asked atomic.Int32
	c.proxy.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) != "acquire" {
			return redistest.Forward
		}
		switch asked.Add(1) {
		case 1:
			return redistest.CutAfter
		case 2:
			c.denyQueue()
			c.freeUnseen()
		}
		return redistest.Forward
	})
	l := Acquire(t, c.Client, "job")
	OK(t, c.Revoke(ctx, "job", l.Token()))
	c.allowQueue()
	_, _ = c.TryAcquire(ctx, "job") // it hands the free lock to the place
	Is(t, l.Release(), lualock.ErrLost)
}

func TestAReleaseDoesNotHandTheLockToItsOwnOldPlace(t *testing.T) {
	c := newCutOff(t)
	waiter := Enqueue(ctx, t, c.Client, "job")
	c.denyQueue()
	c.freeUnseen()
	l := Granted(t, waiter)
	c.allowQueue()
	OK(t, l.Release())
	NoKeys(t, c.server)
}

func TestAGrantWithoutTheQueueKeepsATokenThatNeverHadAPlace(t *testing.T) {
	c := newCutOff(t)
	c.denyQueue()
	waiter := AcquireLater(ctx, c.Client, "job")
	redistest.Eventually(t, "the waiter polls", func() bool { return Count(c.proxy, "acquire") > 2 })
	OK(t, c.holder.Release())
	OK(t, Granted(t, waiter).Release())
	Equal(t, "resumes", Count(c.proxy, "resume"), 0)
}

func TestAWaiterGoesOnIfItsGrantIsGoneBeforeItMoves(t *testing.T) {
	c := newCutOff(t)
	waiter := Enqueue(ctx, t, c.Client, "job")
	arrived, proceed := HoldBack(t, c.proxy, "resume")
	c.denyQueue()
	c.freeUnseen()
	Receive(t, arrived)
	c.server.Do("SET", "job", "rival", "PX", time.Hour.Milliseconds())
	c.allowQueue()
	asked := Count(c.proxy, "acquire")
	proceed()
	redistest.Eventually(t, "the waiter asks again", func() bool { return Count(c.proxy, "acquire") > asked+1 })
	Equal(t, "grants beside the rival", len(waiter), 0)

	c.freeUnseen()
	l := Granted(t, waiter)
	HeldBy(t, c.server, l)
	OK(t, l.Release())
	NoKeys(t, c.server)
}

func TestAMoveThatFailsLeavesNoHoldUnderEitherToken(t *testing.T) {
	t.Run("cancelled", func(t *testing.T) {
		c := newCutOff(t)
		request, cancel := context.WithCancel(ctx)
		defer cancel()
		waiter := Enqueue(request, t, c.Client, "job")
		arrived, proceed := HoldBack(t, c.proxy, "resume")
		c.denyQueue()
		c.freeUnseen()
		Receive(t, arrived)
		c.allowQueue()
		cancel()
		Is(t, Receive(t, waiter).Err, context.Canceled)
		proceed()
		OK(t, c.Close())
		NoKeys(t, c.server)
	})
	t.Run("refused", func(t *testing.T) {
		c := newCutOff(t)
		waiter := Enqueue(ctx, t, c.Client, "job")
		Once(c.proxy, "resume", redistest.Reply("-ERR not today\r\n"))
		c.denyQueue()
		c.freeUnseen()
		Mentions(t, Receive(t, waiter).Err, "not today")
		OK(t, c.Close())
		c.isFree(t)
	})
}

func TestAnOutageDuringTheMoveDoesNotStrandTheLock(t *testing.T) {
	const timeout = 300 * time.Millisecond
	c := newCutOff(t, lualock.WithCommandTimeout(timeout))
	waiter := Enqueue(ctx, t, c.Client, "job", lualock.WithTTL(time.Hour))
	var outageEnd atomic.Int64
	c.proxy.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == "resume" {
			// Long enough for the move to fail, and for any clean-up after it to fail too.
			outageEnd.CompareAndSwap(0, time.Now().Add(5*timeout).UnixNano())
		}
		if time.Now().UnixNano() < outageEnd.Load() {
			return redistest.Reply("-BUSY a script runs\r\n")
		}
		return redistest.Forward
	})
	c.denyQueue()
	c.freeUnseen()
	HeldBy(t, c.server, Granted(t, waiter))
}

func TestCloseWaitsUntilBothTokensOfAFailedMoveAreGivenUp(t *testing.T) {
	c := newCutOff(t)
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	waiter := Enqueue(request, t, c.Client, "job", lualock.WithTTL(time.Hour))
	var refusals atomic.Int32
	c.proxy.OnCommand(func(cmd []string) redistest.Action {
		switch {
		case Verb(cmd) == "resume":
			cancel()
		case Verb(cmd) == "release" && slices.Contains(cmd, c.holderNow()) && refusals.Add(1) <= 3:
		default:
			return redistest.Forward
		}
		return redistest.Reply("-BUSY a script runs\r\n")
	})
	c.denyQueue()
	c.freeUnseen()
	Is(t, Receive(t, waiter).Err, context.Canceled)
	OK(t, c.Close())
	c.isFree(t)
}

func TestALateMoveBetweenTheTwoWithdrawalsLeavesNoHold(t *testing.T) {
	c := newCutOff(t)
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	waiter := Enqueue(request, t, c.Client, "job", lualock.WithTTL(time.Hour))
	lateMove := make(chan []any, 1)
	var releases atomic.Int32
	c.proxy.OnCommand(func(cmd []string) redistest.Action {
		switch {
		case Verb(cmd) == "resume" && request.Err() == nil:
			var args []any
			for _, word := range cmd[1:] {
				args = append(args, word)
			}
			lateMove <- args
			c.allowQueue()
			cancel()
			return redistest.CutBefore
		case Verb(cmd) == "resume":
			return redistest.CutBefore
		case Verb(cmd) == "release" && releases.Add(1) == 2:
			c.server.Do("EVALSHA", <-lateMove...)
		}
		return redistest.Forward
	})
	c.denyQueue()
	c.freeUnseen()
	Is(t, Receive(t, waiter).Err, context.Canceled)
	OK(t, c.Close())
	Equal(t, "late moves that were not sent", len(lateMove), 0)
	NoKeys(t, c.server)
}

//go:build go1.25

package lualock_test

// What a holder sees at its first check after its process was paused, or its host suspended.

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// underHold calls work with a context, and with the lock whose end must end that context.
type underHold func(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock))

func viaDo(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock)) {
	Is(t, c.Do(ctx, "job", func(ctx context.Context, l *lualock.Lock) error {
		work(ctx, l)
		return nil
	}), lualock.ErrLost)
}

// nested puts a second hold, which stays good, between outer and work.
func nested(outer underHold, name string) underHold {
	return func(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock)) {
		outer(t, c, func(ctx context.Context, l *lualock.Lock) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			OK(t, c.Do(ctx, name, func(ctx context.Context, _ *lualock.Lock) error {
				work(ctx, l)
				return nil
			}))
		})
	}
}

func viaLock(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock)) {
	l := Acquire(t, c, "job")
	work(l.Context(), l)
}

func viaGroup(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock)) {
	g, err := c.AcquireAll(ctx, []string{"a", "b"})
	OK(t, err)
	work(g.Context(), g.Lock("b"))
	Is(t, g.Release(), lualock.ErrLost)
}

func viaGroupRun(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock)) {
	g, err := c.AcquireAll(ctx, []string{"a", "b"})
	OK(t, err)
	Is(t, g.Run(ctx, func(ctx context.Context, g *lualock.Group) error {
		work(ctx, g.Lock("b"))
		return nil
	}), lualock.ErrLost)
}

// Cancelling this context asks its parent for Done, and so comes back to the same lock.
func viaRunUnderItsOwnContext(t *testing.T, c *lualock.Client, work func(context.Context, *lualock.Lock)) {
	l := Acquire(t, c, "job")
	Is(t, l.Run(l.Context(), func(ctx context.Context, l *lualock.Lock) error {
		work(ctx, l)
		return nil
	}), lualock.ErrLost)
}

func TestTheFirstCheckAfterAPauseSeesTheLoss(t *testing.T) {
	checks := map[string]func(context.Context, *lualock.Lock) bool{
		"Lock.Err": func(_ context.Context, l *lualock.Lock) bool { return l.Err() != nil },
		"Err":      func(ctx context.Context, _ *lualock.Lock) bool { return ctx.Err() != nil },
		"Done": func(ctx context.Context, _ *lualock.Lock) bool {
			select {
			case <-ctx.Done():
				return true
			default:
				return false
			}
		},
	}
	for source, hold := range map[string]underHold{
		"Do": viaDo, "Lock.Context": viaLock, "Group.Context": viaGroup, "Group.Run": viaGroupRun,
		"Run under its own context": viaRunUnderItsOwnContext,
		"Do in Do in Do":            nested(nested(viaDo, "second"), "third"),
		"Do in Lock.Context":        nested(viaLock, "second"),
		"Do in Group.Context":       nested(viaGroup, "second"),
	} {
		for name, ended := range checks {
			t.Run(source+", "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					s := &yesServer{silentAt: time.Hour}
					hold(t, s.client(t), func(ctx context.Context, l *lualock.Lock) {
						derived, cancel := context.WithCancel(ctx)
						defer cancel()
						l.StopTimer()
						time.Sleep(27*time.Second - time.Nanosecond)
						Equal(t, "ended before the deadline", ended(ctx, l), false)
						time.Sleep(time.Nanosecond)
						Equal(t, "ended at the deadline", ended(ctx, l), true)
						Is(t, context.Cause(derived), lualock.ErrLost)
						Equal(t, "the cause", context.Cause(ctx), l.Err())
					})
				})
			})
		}
	}
}

func TestAReplyThatIsReadAfterAPauseRevivesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The extension leaves at 600 ms, the hold ends at 900 ms, and the server's yes is read at 1.2 s.
		s := &yesServer{latency: 600 * time.Millisecond, silentAt: time.Hour}
		l := Acquire(t, s.client(t), "job", lualock.WithTTL(time.Second), lualock.WithoutRenewal())
		l.StopTimer()
		Is(t, l.Extend(ctx, time.Minute), lualock.ErrLost)
		Is(t, l.Err(), lualock.ErrLost)
	})
}

func TestWorkThatWasCutLooseOutlivesTheEnclosingHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := (&yesServer{silentAt: time.Hour}).client(t)
		viaDo(t, c, func(ctx context.Context, outer *lualock.Lock) {
			loose, cancel := context.WithCancel(context.WithoutCancel(ctx))
			defer cancel()
			OK(t, c.Do(loose, "clean-up", func(ctx context.Context, _ *lualock.Lock) error {
				outer.StopTimer()
				time.Sleep(time.Minute)
				return ctx.Err()
			}))
		})
	})
}

func TestErrGivesTheCauseOfTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := (&yesServer{silentAt: time.Hour}).client(t)
		released, interrupted := Acquire(t, c, "a"), Acquire(t, c, "b")
		OK(t, released.Err())
		OK(t, released.Release())
		Is(t, released.Err(), lualock.ErrReleased)
		go c.Close()
		synctest.Wait()
		Is(t, interrupted.Err(), lualock.ErrClosed)
		OK(t, interrupted.Release())
		Equal(t, "the cause", interrupted.Err(), context.Cause(interrupted.Context()))
	})
}

func TestAHoldGoesByTheWallClockAfterASuspension(t *testing.T) {
	c := Open(t, Server(t).URL(), lualock.WithDefaults(lualock.WithTTL(time.Hour)))
	long, short := Acquire(t, c, "long"), Acquire(t, c, "short")
	work := long.Context()
	long.Suspend(55 * time.Minute)
	Is(t, work.Err(), context.Canceled)
	Is(t, long.Release(), lualock.ErrLost)

	short.Suspend(30 * time.Minute)
	short.Tick()
	redistest.Eventually(t, "the overdue renewal", func() bool { return time.Until(short.ValidUntil().Round(0)) > 50*time.Minute })
	OK(t, short.Release())
}

func TestARenewalCountsAfterALongExtendAndASuspension(t *testing.T) {
	l := Acquire(t, Open(t, Server(t).URL()), "job", lualock.WithTTL(time.Hour))
	OK(t, l.Extend(ctx, 100*time.Hour)) // trusted for 90 hours
	l.Suspend(90*time.Hour - 10*time.Minute)
	l.Tick()
	redistest.Eventually(t, "the overdue renewal", func() bool { return time.Until(l.ValidUntil().Round(0)) > 50*time.Minute })
	OK(t, l.Release())
}

package behaviour_test

// Waiters that cannot count on a hand-off's message.

import (
	"testing"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// passOn passes a lock from holder to a waiter of c. The holder releases when ready returns.
func passOn(t *testing.T, holder, c *lualock.Client, ready func()) {
	t.Helper()
	l := Acquire(t, holder, "job")
	pending := Enqueue(ctx, t, c, "job")
	ready()
	OK(t, l.Release())
	OK(t, Granted(t, pending).Release())
}

func TestWaitersPollWhileScriptsCannotPublish(t *testing.T) {
	s := Server(t)
	var log Log
	mute := Open(t, user(s, "~* allchannels +@all -publish"))
	c, p := Proxied(t, s, log.Option())
	// The waiter asks once at the start and once when it has subscribed. From the third request on, it is only refreshing.
	passOn(t, mute, c, func() {
		redistest.Eventually(t, "the waiter has settled", func() bool { return Count(p, "acquire") >= 3 })
	})
	for range 2 {
		passOn(t, mute, c, func() {
			log.Await(t, "hand-off messages do not arrive")
			// At the usual one request a second, 25 requests would take longer than Eventually waits.
			before := Count(p, "acquire")
			redistest.Eventually(t, "the waiter polls", func() bool { return Count(p, "acquire") > before+25 })
		})
	}
	passOn(t, Open(t, s.URL()), c, func() {})
	log.Await(t, "hand-off messages arrive again")
	Equal(t, "lines", len(log.Lines("")), 2)
}

func TestHealthyHandOffsLogNothing(t *testing.T) {
	s := Server(t)
	var log Log
	c := Open(t, s.URL(), log.Option())
	OK(t, Receive(t, crowd(c, 200, lualock.WithFence())))
	OK(t, c.Close())
	Equal(t, "lines", len(log.Lines("")), 0)
}

func TestAFailingSubscriptionIsLoggedOnce(t *testing.T) {
	for name, fault := range map[string]redistest.Action{"refused": redistest.Reply("-NOPERM no\r\n"), "hung up on": redistest.CutBefore} {
		t.Run(name, func(t *testing.T) {
			s := Server(t)
			var log Log
			c, p := Proxied(t, s, log.Option())
			p.OnCommand(func(cmd []string) redistest.Action {
				if cmd[0] == "SUBSCRIBE" {
					return fault
				}
				return redistest.Forward
			})
			passOn(t, c, c, func() { log.Await(t, "cannot subscribe") })
			p.OnCommand(nil)
			passOn(t, c, c, func() { log.Await(t, "subscribed to hand-offs again") })
			Equal(t, "lines", len(log.Lines("")), 2)
		})
	}
}

func TestAQueueThatCannotBeUsedIsLoggedOnce(t *testing.T) {
	s := Server(t)
	var log Log
	c := Open(t, user(s, "~job allchannels +@all"), log.Option())
	l := Acquire(t, c, "job")
	served := crowd(c, 5)
	log.Await(t, "job:lualock:queue{job}")
	OK(t, l.Release())
	OK(t, Receive(t, served))
	OK(t, c.Close())
	Equal(t, "lines", len(log.Lines("")), 1)
}

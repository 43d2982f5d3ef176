//go:build unix

package faultrun

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

var clientFaults = []fault{
	{kind: "cut connections", ofClient: true, apply: cutConnections},
	{kind: "refuse connections", ofClient: true, apply: whileBroken((*redistest.Proxy).Refuse)},
	{kind: "blackhole connections", ofClient: true, apply: whileBroken((*redistest.Proxy).Blackhole)},
	{kind: "slow links", ofClient: true, apply: slowLinks},
	{kind: "drop replies", ofClient: true, apply: dropReplies},
	{kind: "deliver requests late", ofClient: true, apply: deliverLate},
	{kind: "pause a client", ofClient: true, apply: pauseClient},
	{kind: "kill a client", ofClient: true, apply: killClient},
}

// someProxies are all those of one worker, and a third of the rest.
func (r *run) someProxies(random *rand.Rand) (chosen []*redistest.Proxy) {
	victim := pick(random, r.workers)
	for _, w := range r.workers {
		for _, s := range r.servers {
			if random.IntN(3) == 0 || w == victim {
				chosen = append(chosen, w.network.Proxies[s])
			}
		}
	}
	return chosen
}

func cutConnections(r *run, random *rand.Rand) {
	for range 10 {
		for _, p := range r.someProxies(random) {
			p.Cut()
		}
		time.Sleep(between(random, 0, 100*ms))
	}
}

func whileBroken(breakIt func(*redistest.Proxy)) func(*run, *rand.Rand) {
	return func(r *run, random *rand.Rand) {
		for _, p := range r.someProxies(random) {
			breakIt(p)
			defer p.Heal()
		}
		linger(random)
	}
}

// slowLinks makes some round trips longer than the silence after which a client dials again.
func slowLinks(r *run, random *rand.Rand) {
	for _, p := range r.someProxies(random) {
		p.SetDelay(between(random, 5*ms, commandTimeout/3))
		defer p.SetDelay(0)
	}
	linger(random)
}

func dropReplies(r *run, random *rand.Rand) {
	r.meddle(random, func(n int64) redistest.Action {
		if n%3 == 0 {
			return redistest.MuteAfter
		}
		return redistest.CutAfter
	})
}

// deliverLate lets a request arrive after the client has sent it again on a new connection.
func deliverLate(r *run, random *rand.Rand) {
	delay := between(random, commandTimeout/2, shortTTL)
	r.meddle(random, func(int64) redistest.Action {
		time.Sleep(delay)
		return redistest.Forward
	})
	time.Sleep(delay)
}

// meddle applies the action that fate returns to every seventh lock command of one worker, and to at least one command.
func (r *run) meddle(random *rand.Rand, fate func(n int64) redistest.Action) {
	const every = 7
	var seen atomic.Int64
	for _, p := range pick(random, r.workers).network.Proxies {
		p.OnCommand(func(cmd []string) redistest.Action {
			if isLockCommand(cmd) {
				if n := seen.Add(1); n%every == 0 {
					return fate(n / every)
				}
			}
			return redistest.Forward
		})
		defer p.OnCommand(nil)
	}
	linger(random)
	if !await(func() bool { return seen.Load() >= every }) {
		r.t.Error("a worker sent too few commands to meddle with")
	}
}

func isLockCommand(cmd []string) bool {
	return slices.Contains([]string{"SET", "EVAL", "EVALSHA"}, strings.ToUpper(cmd[0]))
}

// pauseClient tries to stop a worker between its read and its write, and keeps it past its lease.
func pauseClient(r *run, random *rand.Rand) {
	victim := pick(random, r.workers)
	for timeout, reader := time.After(shortTTL/2), -1; reader != victim.orders.Worker; {
		select {
		case reader = <-r.store.readers:
		case <-timeout:
			reader = victim.orders.Worker
		}
	}
	report(r.t, victim.signal(syscall.SIGSTOP))
	time.Sleep(between(random, shortTTL*5/4, shortTTL*2))
	report(r.t, victim.signal(syscall.SIGCONT))
}

func killClient(r *run, random *rand.Rand) {
	victim := pick(random, r.workers)
	report(r.t, victim.kill())
	report(r.t, victim.start())
	linger(random)
}

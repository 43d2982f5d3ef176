//go:build unix

package faultrun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lualock/lualock"
	remote "github.com/lualock/lualock/internal/testing/worker"
)

// guestsOf has each worker's guests. The one that speaks TLS has none.
var guestsOf = [][]remote.Driver{
	{remote.Python("threads", "newest"), remote.Node("ioredis"), remote.Java("lettuce", "newest")},
	tlsWorker: nil,
	{remote.Python("asyncio", "newest"), remote.Node("redis"), remote.Java("jedis", "newest")},
}

// A guest is a client in another language that a worker drives. It uses the worker's proxies
// and is in its process group, so it meets every fault that the worker does.
type guest struct {
	opened  chan struct{}   // closed once process is set, or the worker has stopped first
	process *remote.Process // nil in that case
}

func (o orders) guests() []remote.Driver {
	if !o.Mixed {
		return nil
	}
	return guestsOf[o.Worker]
}

// guestJobs are some of the worker's own jobs, on the same names.
func guestJobs(driver string) (jobs []job) {
	for _, j := range allJobs {
		if slices.Contains([]string{"plain", "impatient", "fenced", "semaphore", "reader", "writer", "revoked"}, j.title) {
			j.title, j.guest, j.ways = j.title+" by "+driver, driver, []func(*turn){(*turn).askGuest}
			j.rest += shortTTL // or the guests would crowd out the jobs that only Go has
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func (w *worker) inviteGuests(ctx context.Context) {
	w.visiting = map[string]*guest{}
	for _, driver := range w.guests() {
		g := &guest{opened: make(chan struct{})}
		w.visiting[driver.Name] = g
		go func() {
			defer close(g.opened)
			// A worker can start during a fault, and some Redis libraries give up if their first connection fails.
			// Each attempt has more time, since a JVM on a busy machine may only be slow.
			for limit := patience / 4; g.process == nil && ctx.Err() == nil; limit = min(2*limit, patience) {
				var err error
				if g.process, err = openGuest(ctx, driver, w.URLs[0], limit); err != nil {
					w.journal.write(entry{Remark: fmt.Sprintf("%v: %s of worker %d: %v", now(), driver.Name, w.Worker, err)})
				}
			}
		}()
	}
}

// openGuest fails if the guest could not reach its servers.
func openGuest(ctx context.Context, driver remote.Driver, url string, limit time.Duration) (*remote.Process, error) {
	_, rest, _ := strings.Cut(url, "://")
	hosts, service, isSentinel := strings.Cut(rest, "/")
	to := remote.Target{Kind: "server", Addresses: strings.Split(hosts, ","), Service: service}
	if isSentinel {
		to.Kind = "sentinel"
	} else if len(to.Addresses) > 1 {
		to.Kind = "cluster"
	}
	process, err := remote.Start(driver.Command())
	if err != nil {
		panic(err)
	}
	ask := func(c remote.Command, limit time.Duration) error {
		call := process.Send(c)
		select {
		case <-call.Done:
			if call.Answer.Outcome != remote.Done {
				return fmt.Errorf("%s: %v", c.Op, call.Answer)
			}
			return nil
		case <-time.After(limit):
			return fmt.Errorf("%s: no answer in %v", c.Op, limit)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err = ask(remote.Command{Op: "open", Target: to}, limit); err == nil {
		// A JVM loads most of its classes at its first call, which on a busy machine can outlast
		// that call. A new process would only start that work again, so this one gets a few calls.
		for range 3 {
			if err = ask(remote.Command{Op: "inspect", Terms: remote.Terms{Name: storeName}}, patience); err == nil {
				break
			}
		}
	}
	if err != nil {
		_ = process.Kill() // it may have ended by itself. One that never opens makes no progress, which fails the run.
		return nil, err
	}
	return process, nil
}

func (w *worker) dismissGuests() (err error) {
	for _, g := range w.visiting {
		if <-g.opened; g.process != nil {
			err = errors.Join(err, g.process.Stop(patience/2))
		}
	}
	return err
}

// awaitGuests waits until each guest has taken a lock. A guest can take seconds to start. If it
// then heard only a stale Sentinel, it would go to the old master, as any new client would.
func (r *run) awaitGuests() {
	since := now()
	for _, w := range r.workers {
		for _, driver := range w.orders.guests() {
			if !await(func() bool {
				r.history.catchUp(r.t)
				return slices.ContainsFunc(guestJobs(driver.Name), func(j job) bool { return r.history.lastTurn[loop{w.orders.Worker, j.title}] > since })
			}) {
				r.violation(noProgress, "%s took no lock", driver.Name)
			}
		}
	}
}

// askGuest has the job's guest take the lock, in its scoped form or for a fixed lease.
func (t *turn) askGuest() {
	g := t.visiting[t.job.guest]
	if <-g.opened; g.process == nil {
		return
	}
	t.asked = now()
	h := t.newHold()
	h.Guest, h.Name, h.Scoped = t.job.guest, t.job.names[0], t.random.IntN(2) == 0
	// The Python client rides out an outage at the start of a wait only if the wait has a timeout, and the server has answered before.
	timeout := int(time.Hour / ms)
	terms := remote.Terms{
		Name: remote.Name(h.Name), TTL: int(h.TTL / ms), Label: strconv.Itoa(t.Worker), Fence: t.job.fence, Timeout: &timeout,
		Shared: t.job.limit == anyNumber, Renew: h.Scoped, Cancellable: t.job.impatient,
	}
	if !terms.Shared {
		terms.Semaphore = t.job.limit
	}
	acquire := g.process.Send(remote.Command{Op: "acquire", Terms: terms})
	then := func(op string) remote.Answer { return g.process.Send(remote.Command{Op: op, Of: acquire.ID}).Wait() }
	if t.job.impatient {
		select {
		case <-acquire.Done:
		case <-t.ctx.Done():
			then("cancel")
		}
	}

	switch a := acquire.Wait(); a.Outcome {
	case remote.Done:
		h.From, h.Token, h.Fence = now(), lualock.Token(a.Token), a.Fence
		t.workAsGuest(&h, then)
		t.releaseAsGuest(&h, then)
	case remote.Cancelled:
		t.journal.write(entry{Cancelled: true})
	case remote.Lost: // the grant came too late to use
	default:
		t.journal.fail(t.asked, "%s: %v", h.Guest, a)
		time.Sleep(50 * ms) // a refusal comes at once, and would fill the journal
	}
}

// workAsGuest works under a guest's hold. It cannot read the guest's deadline, so it keeps asking whether the
// hold is still trusted. The hold counts as trusted only until the start of the last check that said yes, so
// this cannot create a false overlap.
func (t *turn) workAsGuest(h *hold, then func(op string) remote.Answer) {
	defer t.beginWork(*h)()
	for end := now() + t.workLength(); ; time.Sleep(min(end-now(), 50*ms)) {
		before := now()
		if h.Overdue = !then("check").Held; h.Overdue {
			return
		}
		h.Until = before
		if t.journal.write(entry{Hold: h}); before > end || t.ctx.Err() != nil {
			return
		}
	}
}

func (t *turn) releaseAsGuest(h *hold, then func(op string) remote.Answer) {
	h.Releasing = now()
	t.journal.write(entry{Hold: h})
	a := then("release")
	h.Returned, h.Released, h.Lost = now(), a.Outcome == remote.Done, a.Outcome == remote.Lost
	t.journal.write(entry{Hold: h})
	if !h.Released && !h.Lost && a.Outcome != remote.Failed {
		t.journal.fail(h.Releasing, "%s: %v", h.Guest, a)
	}
}

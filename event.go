package lualock

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/lualock/lualock/internal/fifo"
	"github.com/lualock/lualock/internal/logs"
	"github.com/lualock/lualock/internal/protocol"
)

// EventKind says what an [Event] reports.
type EventKind string

// Every acquire that succeeds is followed by exactly one release, lost or
// detach, in order. So is every resume.
const (
	// EventAcquire reports the end of a wait or a Resume, successful unless Err is set.
	EventAcquire EventKind = "acquire"
	// EventRenew reports the round trip of a renewal or an Extend.
	EventRenew EventKind = "renew"
	// EventRelease reports a hold that its owner ended. If Err is set, Redis
	// did not confirm it, and the key may stay until it expires.
	EventRelease EventKind = "release"
	// EventLost reports a hold that ended with [ErrLost].
	EventLost EventKind = "lost"
	// EventDetach reports a hold that was left for another process to resume.
	EventDetach EventKind = "detach"
)

// Event is what an observer is told. See [WithObserver].
type Event struct {
	_     struct{}
	Kind  EventKind
	Name  string
	Token Token
	// Start and Duration span the wait, the round trip or the hold.
	Start    time.Time
	Duration time.Duration
	Err      error
}

const maxEventBacklog = 1 << 16

var errObserverBehind = fmt.Errorf("over %d events wait for it in memory, and those of successful renewals are dropped", maxEventBacklog)

// reporter runs the user's observers and logger on other goroutines, so that they cannot delay the work on locks.
// The observers and the logger have separate goroutines, so a stuck observer does not stop the log.
type reporter struct {
	observers []func(context.Context, Event)
	events    fifo.Worker
	behind    protocol.Alarm
	logs      logs.Log
}

// emit reports an event that lasted from its Start until now.
func (r *reporter) emit(ctx context.Context, e Event) {
	if len(r.observers) == 0 {
		return
	}
	if r.events.Backlog() > maxEventBacklog {
		r.behind.Raise(r.logs.Tell, "an observer has fallen far behind", errObserverBehind)
		if e.Kind == EventRenew && e.Err == nil {
			return
		}
	}
	e.Duration = time.Since(e.Start)
	r.events.Add(r.delivery(context.WithoutCancel(ctx), e))
}

// delivery returns the job that gives e to the observers. Its closure moves e to the heap. It is a separate
// function so that emit does not pay for that when there are no observers.
func (r *reporter) delivery(ctx context.Context, e Event) func() {
	return func() {
		for _, observe := range r.observers {
			r.deliver(ctx, e, observe)
		}
		if r.events.Backlog() == 0 {
			r.behind.Clear(r.logs.Tell, "the observers have caught up")
		}
	}
}

// deliver calls one observer, and logs a panic. The goroutine is ours, so the user could not recover the panic.
func (r *reporter) deliver(ctx context.Context, e Event, observe func(context.Context, Event)) {
	defer func() {
		if value := recover(); value != nil {
			r.warn(ctx, "an observer panicked", fmt.Errorf("at the %s event of %.200q: %v\n%s", e.Kind, e.Name, value, debug.Stack()))
		}
	}()
	observe(ctx, e)
}

func (r *reporter) warn(ctx context.Context, message string, err error) {
	r.logs.Warn(ctx, message, err)
}

// drain waits for the observers and then for the log, since an observer's panic adds to the log. Each gets the full
// timeout, so that the last lines are written even if an observer is stuck.
func (r *reporter) drain(timeout time.Duration) {
	r.events.Drain(time.Now().Add(timeout))
	r.logs.Drain(time.Now().Add(timeout))
}

package protocol

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/lualock/lualock/internal/wire"
)

const (
	heartbeat    = 2 * time.Second  // a connection that misses one is replaced
	idleTimeout  = 30 * time.Second // the connection outlives its last listener by this
	refusalPause = 10 * time.Second // the pause after a server has refused the subscription
)

// Listener receives the hand-off messages for one waiter. A message can be lost, so the waiter must also ask the
// server from time to time. A Listener must be closed.
type Listener struct {
	// HandOffs gives the Refresh of each Place that the lock was handed off to. A 0 means that the subscription
	// began or ended, so a hand-off may have been missed. While one value is unread, later ones are dropped.
	HandOffs <-chan int

	inbox  *inbox
	waiter string
}

// Subscribe reports whether hand-offs are arriving. If there is no subscription, it makes one in the background.
func (l Listener) Subscribe() bool { return l.inbox.subscribe() && !l.inbox.polling.messagesAreLost() }

// Missed records that the waiter found the lock handed off to it, although no message has arrived.
func (l Listener) Missed() {
	// deliver holds the same mutex. So a message that races with this call is either in the channel already, or
	// arrives afterwards and clears the miss.
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	if len(l.HandOffs) == 0 {
		l.inbox.polling.missed()
	}
}

// Refused records that the waiter was refused the lock, and whether it got a place in the queue.
func (l Listener) Refused(name string, queued bool) { l.inbox.polling.refused(name, queued) }

// Waiters returns how many Listeners the Store has, on all its locks.
func (l Listener) Waiters() int {
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	return len(l.inbox.listeners)
}

// Close stops listening.
func (l Listener) Close() {
	l.inbox.mu.Lock()
	defer l.inbox.mu.Unlock()
	delete(l.inbox.listeners, l.waiter)
	l.inbox.lastUsed = time.Now()
}

// handOffMessage is what a script publishes when it hands the lock to this place.
func handOffMessage(p Place) string { return p.Waiter + " " + strconv.Itoa(p.Refresh) }

// inbox receives the hand-offs to all of a Deployment's waiters, on one channel
// and one connection. It dials only when a waiter first needs it.
type inbox struct {
	channel string
	router  *wire.Router
	timeout time.Duration
	polling polling

	ctx        context.Context // ends at close
	cancel     context.CancelFunc
	goroutine  sync.WaitGroup
	subscribed atomic.Bool

	mu        sync.Mutex // guards the rest
	listeners map[string]chan int
	lastUsed  time.Time
	running   bool
}

func newInbox(router *wire.Router, opts Options) *inbox {
	in := &inbox{channel: "lualock:" + uuid.NewString(), router: router, timeout: opts.Timeout, listeners: map[string]chan int{}}
	in.polling.log = opts.Log
	in.ctx, in.cancel = context.WithCancel(context.Background())
	return in
}

func (in *inbox) listen(waiter string) Listener {
	handOffs := make(chan int, 1)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.listeners[waiter] = handOffs
	return Listener{handOffs, in, waiter}
}

func (in *inbox) subscribe() bool {
	if in.subscribed.Load() {
		return true
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.running && in.ctx.Err() == nil {
		in.running = true
		in.goroutine.Add(1)
		go in.run()
	}
	return false
}

// close ends the subscription for good.
func (in *inbox) close() {
	in.mu.Lock()
	in.cancel()
	in.mu.Unlock()
	in.goroutine.Wait()
}

// run keeps a subscription open for as long as there are listeners, and subscribes again after a failure.
func (in *inbox) run() {
	defer in.goroutine.Done()
	failingSince := time.Now()
	for failures := 0; in.keepRunning(); failures++ {
		err := in.router.Subscribe(in.ctx, wire.Subscription{
			Channel: in.channel, Heartbeat: heartbeat, Message: in.deliver, Confirmed: in.confirmed,
		})
		if in.subscribed.Swap(false) {
			failures, failingSince = 0, time.Now()
			in.wakeAll()
		}
		// A proxy that hangs up on SUBSCRIBE looks like an outage that never ends. So the pause grows with the time
		// since the failures began, up to refusalPause.
		failing := time.Since(failingSince)
		pause := min(max(wire.Backoff(failures, in.timeout), failing/4), refusalPause)
		if code := wire.Code(err); code != "" && code != "LOADING" {
			pause = refusalPause
		}
		if err != nil && in.ctx.Err() == nil && failing+pause > heartbeat {
			in.polling.cannotSubscribe(err)
		}
		select {
		case <-time.After(pause):
		case <-in.ctx.Done():
		}
	}
}

func (in *inbox) keepRunning() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.running = len(in.listeners) > 0 && in.ctx.Err() == nil
	return in.running
}

// confirmed notes that the subscription works, and reports whether it is still wanted.
func (in *inbox) confirmed() bool {
	if !in.subscribed.Swap(true) {
		in.polling.subscribed()
		in.wakeAll()
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.listeners) > 0 || time.Since(in.lastUsed) <= idleTimeout
}

func (in *inbox) deliver(message string) {
	waiter, number, _ := strings.Cut(message, " ")
	refresh, _ := strconv.Atoi(number) // if it is no number, the 0 only makes the waiter ask again
	in.mu.Lock()
	defer in.mu.Unlock()
	offer(in.listeners[waiter], refresh)
	in.polling.heard()
}

// wakeAll makes every waiter ask the server again.
func (in *inbox) wakeAll() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, handOffs := range in.listeners {
		offer(handOffs, 0)
	}
}

func offer(handOffs chan<- int, refresh int) {
	select {
	case handOffs <- refresh:
	default:
	}
}

// Package inbox receives a client's pub/sub messages on one connection and one
// channel, and passes each to the listener whose id it starts with. Delivery is
// best effort: a listener must have another way to learn what it needs.
package inbox

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/pipe"
)

const (
	heartbeat    = 2 * time.Second  // a connection that misses one is replaced
	idleTimeout  = 30 * time.Second // the connection outlives its last listener by this
	refusalPause = 10 * time.Second // before asking again a server that said no
)

// Inbox is safe for concurrent use. It dials only once Subscribe is called.
type Inbox struct {
	channel string
	dial    func(context.Context) (redis.Conn, error)
	timeout time.Duration

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	goroutine  sync.WaitGroup
	subscribed atomic.Bool

	mu        sync.Mutex // guards the rest
	listeners map[string]chan string
	lastUsed  time.Time
	running   bool
}

// New returns an Inbox, which must be closed. timeout bounds a dial.
func New(channel string, dial func(context.Context) (redis.Conn, error), timeout time.Duration) *Inbox {
	in := &Inbox{channel: channel, dial: dial, timeout: timeout, listeners: map[string]chan string{}}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	return in
}

// Channel returns the channel to publish on.
func (in *Inbox) Channel() string { return in.channel }

// Listen returns the messages that are id, a space and anything. An empty one
// means that the subscription began or ended, so messages may have been missed.
// While one is unread, later ones are dropped.
func (in *Inbox) Listen(id string) <-chan string {
	messages := make(chan string, 1)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.listeners[id] = messages
	return messages
}

// Forget undoes Listen.
func (in *Inbox) Forget(id string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.listeners, id)
	in.lastUsed = time.Now()
}

// Listeners returns their number.
func (in *Inbox) Listeners() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.listeners)
}

// Subscribe reports whether messages are arriving. If not, it sees to it in the background.
func (in *Inbox) Subscribe() bool {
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

// Close ends the subscription for good.
func (in *Inbox) Close() {
	in.mu.Lock()
	in.cancel()
	in.mu.Unlock()
	in.goroutine.Wait()
}

func (in *Inbox) run() {
	defer in.goroutine.Done()
	for failures := 0; in.keepRunning(); failures++ {
		err := in.connect()
		if in.subscribed.Swap(false) {
			failures = 0
			in.nudgeAll()
		}
		pause := pipe.Backoff(failures, in.timeout)
		if code := pipe.Code(err); code != "" && code != "LOADING" {
			pause = refusalPause
		}
		select {
		case <-time.After(pause):
		case <-in.ctx.Done():
		}
	}
}

func (in *Inbox) keepRunning() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.running = len(in.listeners) > 0 && in.ctx.Err() == nil
	return in.running
}

func (in *Inbox) isIdle() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.listeners) == 0 && time.Since(in.lastUsed) > idleTimeout
}

// connect keeps one connection for as long as it is of use.
func (in *Inbox) connect() error {
	ctx, cancel := context.WithTimeout(in.ctx, in.timeout)
	conn, err := in.dial(ctx)
	cancel()
	if err != nil {
		return err
	}
	return pipe.Subscribe(in.ctx, conn, pipe.Subscription{
		Channel:   in.channel,
		Heartbeat: heartbeat,
		Message:   in.deliver,
		Confirmed: func() bool {
			if !in.subscribed.Swap(true) {
				in.nudgeAll()
			}
			return !in.isIdle()
		},
	})
}

func (in *Inbox) deliver(message string) {
	id, _, _ := strings.Cut(message, " ")
	in.mu.Lock()
	defer in.mu.Unlock()
	offer(in.listeners[id], message)
}

func (in *Inbox) nudgeAll() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, messages := range in.listeners {
		offer(messages, "")
	}
}

func offer(messages chan<- string, message string) {
	select {
	case messages <- message:
	default:
	}
}

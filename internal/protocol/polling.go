package protocol

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/wire"
)

const (
	// messageGrace is how much later than the reply to a request a hand-off's message may arrive.
	messageGrace = 500 * time.Millisecond
	// queueGrace is how long every waiter must get its place before the queues count as working
	// again. One name may have a queue while another has none, and the log must not follow each call.
	queueGrace = 10 * time.Second
)

var errNoMessages = errors.New("a lock was handed over and no message came; the server or an ACL may not let scripts PUBLISH on lualock:*")

// polling knows the three reasons why waiters may have to poll, and logs each when it begins and ends.
type polling struct {
	log                               wire.Log
	unsubscribed, noMessages, noQueue wire.Alarm

	mu         sync.Mutex // guards the rest
	missedAt   time.Time  // the first hand-off with no message, since the last one that had one
	unqueuedAt time.Time  // the latest waiter that got no place
}

func (p *polling) cannotSubscribe(cause error) {
	p.unsubscribed.Raise(p.log, "cannot subscribe to hand-offs, so waiters poll", cause)
}

func (p *polling) subscribed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.missedAt = time.Time{} // the last subscription may have been at fault
	p.unsubscribed.Clear(p.log, "subscribed to hand-offs again")
}

func (p *polling) missed() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.missedAt.IsZero() {
		p.missedAt = time.Now()
	}
}

func (p *polling) heard() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.missedAt = time.Time{}
	p.noMessages.Clear(p.log, "hand-off messages arrive again")
}

// messagesAreLost reports whether messages do not arrive, although the subscription works. We can only
// learn that from a miss: it is the script of whoever releases the lock that must publish.
func (p *polling) messagesAreLost() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.missedAt.IsZero() || time.Since(p.missedAt) < messageGrace {
		return false
	}
	p.noMessages.Raise(p.log, "hand-off messages do not arrive, so waiters poll", errNoMessages)
	return true
}

func (p *polling) refused(name string, queued bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !queued {
		p.unqueuedAt = time.Now()
		p.noQueue.Raise(p.log, "cannot use a lock's queue, so its waiters poll in no order", noQueueError(name))
	} else if !p.unqueuedAt.IsZero() && time.Since(p.unqueuedAt) > queueGrace {
		p.unqueuedAt = time.Time{}
		p.noQueue.Clear(p.log, "waiters get places in their queues again")
	}
}

// noQueueError is a lock's name. Its text is made only if it is logged.
type noQueueError string

func (name noQueueError) Error() string {
	return fmt.Sprintf("an ACL forbids the key %.200q, it holds something else, or its Cluster slot is another or is moving", QueueKey(string(name)))
}

package protocol

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/wire"
)

const (
	// messageGrace is how long we wait for the message of a hand-off that a reply has already shown, before we
	// count it as lost.
	messageGrace = 500 * time.Millisecond
	// queueGrace is how long every waiter must get a place before we log that the queues work again. The queue of
	// one name may work while that of another does not. Without this delay, the log would alternate with each call.
	queueGrace = 10 * time.Second
)

var errNoMessages = errors.New("a lock was handed off and no message came; the server or an ACL may not let scripts PUBLISH on lualock:*")

// polling tracks the three reasons why waiters may have to poll: there is no subscription, messages do not arrive,
// or a queue cannot be used. It logs each reason when it begins and when it ends.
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
	p.missedAt = time.Time{} // the previous subscription may have caused the miss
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

// messagesAreLost reports whether hand-off messages do not arrive, although the subscription works. Only a missed
// hand-off can show that. We cannot test for it, because the message is published by the script of whichever client
// releases the lock.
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

// noQueueError is the error for a lock whose queue cannot be used. Its value is the lock's name, so that the text
// is built only if it is logged.
type noQueueError string

func (name noQueueError) Error() string {
	return fmt.Sprintf("an ACL forbids the key %.200q, it holds something else, or its Cluster slot is another or is moving",
		QueueKey(string(name)))
}

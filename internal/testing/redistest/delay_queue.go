package redistest

import (
	"sync"
	"time"
)

// A delayQueue is an unbounded queue in which each item becomes available only after its delay. changed.L owns the other fields.
type delayQueue[T any] struct {
	changed *sync.Cond
	items   []delayedItem[T]
	closed  bool
}

type delayedItem[T any] struct {
	value T
	due   time.Time
}

func newDelayQueue[T any]() *delayQueue[T] {
	return &delayQueue[T]{changed: sync.NewCond(new(sync.Mutex))}
}

func (q *delayQueue[T]) put(value T, delay time.Duration) {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.items = append(q.items, delayedItem[T]{value, time.Now().Add(delay)})
	q.changed.Signal()
}

func (q *delayQueue[T]) close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Signal()
}

// arrivals yields the items in order, each when it is due, until the queue is closed and empty. Only one
// goroutine may range over it.
func (q *delayQueue[T]) arrivals(yield func(T) bool) {
	for batch := q.take(); len(batch) > 0; batch = q.take() {
		for _, p := range batch {
			time.Sleep(time.Until(p.due))
			if !yield(p.value) {
				return
			}
		}
	}
}

func (q *delayQueue[T]) take() []delayedItem[T] {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for len(q.items) == 0 && !q.closed {
		q.changed.Wait()
	}
	batch := q.items
	q.items = nil
	return batch
}

package redistest

import (
	"sync"
	"time"
)

// A line is an unbounded queue whose items each take a while to arrive. Its
// condition's lock owns the other fields.
type line[T any] struct {
	changed *sync.Cond
	items   []parcel[T]
	closed  bool
}

type parcel[T any] struct {
	value T
	due   time.Time
}

func newLine[T any]() *line[T] { return &line[T]{changed: sync.NewCond(new(sync.Mutex))} }

func (l *line[T]) put(value T, delay time.Duration) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.items = append(l.items, parcel[T]{value, time.Now().Add(delay)})
	l.changed.Signal()
}

func (l *line[T]) close() {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.closed = true
	l.changed.Signal()
}

// arrivals yields the items in order, each when it is due, until the line is
// closed and empty. Only one goroutine may range over it.
func (l *line[T]) arrivals(yield func(T) bool) {
	for batch := l.take(); len(batch) > 0; batch = l.take() {
		for _, p := range batch {
			time.Sleep(time.Until(p.due))
			if !yield(p.value) {
				return
			}
		}
	}
}

func (l *line[T]) take() []parcel[T] {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for len(l.items) == 0 && !l.closed {
		l.changed.Wait()
	}
	batch := l.items
	l.items = nil
	return batch
}

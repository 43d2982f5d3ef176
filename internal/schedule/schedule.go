// Package schedule runs any number of timed tasks from one timer.
package schedule

import (
	"container/heap"
	"math"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/clock"
)

// never is the due time of a task that has fired and was not set again.
const never = time.Duration(math.MaxInt64)

// Timers stand still while the host is suspended. So the Scheduler wakes at least every longestSleep, and compares
// the wall clock with the monotonic clock. If the wall clock has gained more than skewTolerance, every task fires
// early. Its owner can then check the time and set it again.
const (
	longestSleep  = time.Second
	skewTolerance = time.Millisecond
)

// Task is one entry of a Scheduler. Its owner embeds it, so that scheduling
// allocates nothing. The Scheduler owns all fields but Value.
type Task[T any] struct {
	Value    T
	due      time.Duration // since the Scheduler's epoch
	position int           // in the heap, plus one; 0 when not scheduled
}

// Scheduler calls one function for each task that falls due.
type Scheduler[T any] struct {
	fire  func(T)
	epoch time.Time

	mu       sync.Mutex // guards the rest, and is never held during fire
	tasks    taskHeap[T]
	timer    *time.Timer
	wakeAt   time.Duration
	sweeping bool
	skew     time.Duration // of the wall clock since epoch, at the last sweep
}

// New returns a Scheduler. fire must not block: every other task waits for it.
func New[T any](fire func(T)) *Scheduler[T] {
	s := &Scheduler[T]{fire: fire, epoch: time.Now(), wakeAt: never}
	s.timer = time.AfterFunc(time.Hour, s.sweep)
	s.timer.Stop()
	return s
}

// Set makes the task fire once: at the given time, or sooner if the wall clock
// jumps ahead. The task stays among Values until it is removed.
func (s *Scheduler[T]) Set(task *Task[T], at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	task.due = now.Sub(s.epoch) + clock.Left(now, at)
	if task.position == 0 {
		heap.Push(&s.tasks, task)
	} else {
		heap.Fix(&s.tasks, task.position-1)
	}
	if task.due < s.wakeAt && !s.sweeping {
		s.wakeFor(task)
	}
}

// Remove takes the task out of the Scheduler. If the task is just about to fire, fire is still called for it.
func (s *Scheduler[T]) Remove(task *Task[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The timer stays set: one idle wake-up is cheaper than a reset for every short task.
	if task.position != 0 {
		heap.Remove(&s.tasks, task.position-1)
	}
}

// Values returns the value of every task that was set and not removed.
func (s *Scheduler[T]) Values() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := make([]T, len(s.tasks))
	for i, task := range s.tasks {
		values[i] = task.Value
	}
	return values
}

// Len returns how many Values there are.
func (s *Scheduler[T]) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tasks)
}

func (s *Scheduler[T]) wakeFor(task *Task[T]) {
	now := time.Since(s.epoch)
	s.wakeAt = min(task.due, now+longestSleep)
	s.timer.Reset(s.wakeAt - now)
}

// noticeSuspension makes every task due if the wall clock has jumped ahead.
func (s *Scheduler[T]) noticeSuspension() {
	skew := clock.Skew(s.epoch, time.Now())
	jumped := skew-s.skew > skewTolerance
	if s.skew = skew; !jumped {
		return
	}
	for _, task := range s.tasks {
		if task.due != never {
			task.due = 0 // all these tasks get the same time, so the heap stays in order
		}
	}
}

func (s *Scheduler[T]) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sweeping {
		return
	}
	s.sweeping = true
	s.noticeSuspension()
	for len(s.tasks) > 0 && s.tasks[0].due <= time.Since(s.epoch) {
		task := s.tasks[0]
		task.due = never
		heap.Fix(&s.tasks, 0)
		s.mu.Unlock()
		s.fire(task.Value)
		s.mu.Lock()
	}
	s.sweeping, s.wakeAt = false, never
	if len(s.tasks) > 0 && s.tasks[0].due != never {
		s.wakeFor(s.tasks[0])
	}
}

type taskHeap[T any] []*Task[T]

func (h *taskHeap[T]) Len() int           { return len(*h) }
func (h *taskHeap[T]) Less(i, j int) bool { return (*h)[i].due < (*h)[j].due }

func (h *taskHeap[T]) Swap(i, j int) {
	tasks := *h
	tasks[i], tasks[j] = tasks[j], tasks[i]
	tasks[i].position, tasks[j].position = i+1, j+1
}

func (h *taskHeap[T]) Push(item any) {
	task := item.(*Task[T])
	*h = append(*h, task)
	task.position = len(*h)
}

func (h *taskHeap[T]) Pop() any {
	last := len(*h) - 1
	task := (*h)[last]
	(*h)[last], task.position = nil, 0
	*h = (*h)[:last]
	return task
}

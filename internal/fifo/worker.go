package fifo

import (
	"sync"
	"time"
)

// Worker runs jobs one at a time, in order, on a goroutine that exists only
// while there are jobs. The zero value is ready to use.
type Worker struct {
	mu   sync.Mutex // guards the rest
	jobs Queue[func()]
	idle chan struct{} // nil unless the goroutine runs, which closes it
}

// Add queues a job. It never blocks, however slow the jobs are.
func (w *Worker) Add(job func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.jobs.Push(job)
	if w.idle == nil {
		w.idle = make(chan struct{})
		go w.run()
	}
}

// Backlog returns the number of jobs that have not started.
func (w *Worker) Backlog() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.jobs.Len()
}

// Drain waits until no job is left, or until the deadline.
func (w *Worker) Drain(deadline time.Time) {
	w.mu.Lock()
	idle := w.idle
	w.mu.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-time.After(time.Until(deadline)):
	}
}

func (w *Worker) run() {
	w.mu.Lock()
	for w.jobs.Len() > 0 {
		job := w.jobs.Pop()
		w.mu.Unlock()
		job()
		w.mu.Lock()
	}
	close(w.idle)
	w.idle = nil
	w.mu.Unlock()
}

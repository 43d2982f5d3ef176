package schedule

import (
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/clocktest"
)

func TestATaskDoesNotSleepThroughASuspension(t *testing.T) {
	for name, schedule := range map[string]func(*Scheduler[int], *Task[int], time.Time){
		"set before it": func(s *Scheduler[int], task *Task[int], at time.Time) {
			s.Set(task, at)
			s.mu.Lock()
			defer s.mu.Unlock()
			s.epoch = clocktest.BeforeSuspension(s.epoch, time.Hour)
		},
		"set after it": func(s *Scheduler[int], task *Task[int], at time.Time) {
			s.Set(task, clocktest.BeforeSuspension(at, time.Hour))
		},
	} {
		fired := make(chan int, 1)
		schedule(New(func(i int) { fired <- i }), new(Task[int]), time.Now().Add(time.Hour))
		select {
		case <-fired:
		case <-time.After(20 * time.Second):
			t.Errorf("%s: the task did not fire", name)
		}
	}
}

package fifo

import (
	"container/list"
	"sync"
)

// Lines admits a limited number of goroutines for each name. The others wait in order of arrival, and one is
// admitted whenever an admitted one leaves. The zero value is ready to use, and is safe for concurrent use.
type Lines struct {
	mu    sync.Mutex // guards the lines and their tickets
	lines map[string]*line
}

// line exists while anyone has a ticket for its name.
type line struct {
	inside   int
	waiting  list.List // of *Ticket
	obstacle error
}

// Ticket is one goroutine's entry in the line for a name. The goroutine must call Leave when it is done.
type Ticket struct {
	// Turn is nil if the goroutine was admitted at once. Otherwise it is closed when the goroutine is admitted.
	Turn chan struct{}

	lines   *Lines
	line    *line
	name    string
	waiting *list.Element // nil once the goroutine is admitted
}

// Join admits the caller if fewer than limit goroutines are admitted for name. Otherwise it puts the caller last in line.
func (ls *Lines) Join(name string, limit int) *Ticket {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.lines == nil {
		ls.lines = map[string]*line{}
	}
	if ls.lines[name] == nil {
		ls.lines[name] = new(line)
	}
	t := &Ticket{lines: ls, line: ls.lines[name], name: name}
	if t.line.inside < limit {
		t.line.inside++
	} else {
		t.Turn, t.waiting = make(chan struct{}), t.line.waiting.PushBack(t)
	}
	return t
}

// Leave gives up the ticket, whether or not its turn has come.
func (t *Ticket) Leave() {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	switch l := t.line; {
	case t.waiting != nil:
		l.waiting.Remove(t.waiting)
	case l.waiting.Len() > 0:
		next := l.waiting.Remove(l.waiting.Front()).(*Ticket)
		next.waiting = nil
		close(next.Turn)
	case l.inside > 1:
		l.inside--
	default:
		delete(t.lines.lines, t.name)
	}
}

// SetObstacle records what the admitted goroutines are waiting for, so that those behind them can report it. It
// returns how many goroutines are admitted.
func (t *Ticket) SetObstacle(obstacle error) (inside int) {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	t.line.obstacle = obstacle
	return t.line.inside
}

// Obstacle returns the latest error that was given to SetObstacle for the ticket's name, or nil.
func (t *Ticket) Obstacle() error {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	return t.line.obstacle
}

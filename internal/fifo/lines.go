package fifo

import (
	"container/list"
	"sync"
)

// Lines lets a limited number of goroutines in under each name, and has the others wait
// their turn. The zero value is ready to use, and is safe for concurrent use.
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

// Ticket is one goroutine's turn under a name. It must be returned with Leave.
type Ticket struct {
	// Turn is nil if the goroutine is in at once. Otherwise it is closed when it is let in.
	Turn chan struct{}

	lines   *Lines
	line    *line
	name    string
	waiting *list.Element // nil once it is in
}

// Join lets the caller in if fewer than limit are in under name, and otherwise puts it last in line.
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

// SetObstacle leaves word for those in line of what holds them all up. It returns how many are in.
func (t *Ticket) SetObstacle(obstacle error) (inside int) {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	t.line.obstacle = obstacle
	return t.line.inside
}

// Obstacle returns what was last told under the ticket's name, or nil.
func (t *Ticket) Obstacle() error {
	t.lines.mu.Lock()
	defer t.lines.mu.Unlock()
	return t.line.obstacle
}

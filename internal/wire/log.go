package wire

import "sync"

// Log takes a line for the user's log. A line with a cause is a warning, and one with none says that the problem is
// over. It must not block.
type Log func(message string, cause error)

// Alarm logs a lasting problem once when it begins and once when it ends, however often it occurs in between. The
// zero value is ready to use, and is safe for concurrent use.
type Alarm struct {
	mu     sync.Mutex // also keeps the two lines in order
	raised bool
}

// Raise warns, unless the alarm is raised already. cause must not be nil.
func (a *Alarm) Raise(log Log, message string, cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.raised {
		a.raised = true
		log(message, cause)
	}
}

// Clear logs that the problem is over, if the alarm was raised.
func (a *Alarm) Clear(log Log, message string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.raised {
		a.raised = false
		log(message, nil)
	}
}

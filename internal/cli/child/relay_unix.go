//go:build unix

package child

import (
	"os"
	"sync"
	"syscall"
	"time"
)

// foregroundPoll is how often the wrapper checks whether it is in the foreground again. It has to poll, because a
// shell's fg sends no signal to a job that is running.
const foregroundPoll = 50 * time.Millisecond

// relay passes signals on and moves the terminal to whoever needs it, until Close.
//
// It resumes the command after Ctrl-Z. For the shell to get the terminal back, the wrapper would have to be suspended
// too. It could then not renew the lock, and the lease would end in the middle of the job.
func (p *Process) relay(c Config, control <-chan os.Signal) {
	defer close(p.closed)
	// Each notice is printed on its own goroutine, because a write can block on a full pipe or a paused terminal.
	refuseSuspension := sync.OnceFunc(func() { go c.Notify("a command that holds a lock cannot be suspended") })
	askForTerminal := sync.OnceFunc(func() {
		go c.Notify("the command holds the lock and waits for the terminal: bring it to the foreground")
	})

	var retry <-chan time.Time
	lendTerminal := func() {
		if p.terminal.lend(p.pid) {
			retry = nil
			p.signal(syscall.SIGCONT)
		} else {
			retry = time.After(foregroundPoll)
			askForTerminal()
		}
	}
	for {
		select {
		case sig := <-c.Signals:
			p.signal(sig.(syscall.Signal))
			p.signal(syscall.SIGCONT)
		case sig := <-control:
			switch sig {
			case syscall.SIGWINCH:
				p.signal(syscall.SIGWINCH)
			case syscall.SIGTTIN: // a neighbour in the pipeline, such as a pager, wants to read
				p.terminal.takeBack(p.pid)
			case syscall.SIGTSTP:
				refuseSuspension()
				p.terminal.resumeNeighbours()
			}
		case sig := <-p.stops:
			switch sig {
			case syscall.SIGTTIN, syscall.SIGTTOU:
				lendTerminal()
			case syscall.SIGTSTP:
				refuseSuspension()
				p.signal(syscall.SIGCONT)
			}
		case <-retry:
			lendTerminal()
		case <-p.closing:
			return
		}
	}
}

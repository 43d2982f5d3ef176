package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// progress is a running count on standard error, if that is a terminal. It
// belongs to the goroutine that runs the command.
type progress struct {
	what     string
	terminal bool
	shownAt  time.Time
	width    int // of the line on the screen
}

func newProgress(what string) *progress {
	return &progress{what: what, terminal: term.IsTerminal(int(os.Stderr.Fd()))}
}

func (p *progress) show(count int) {
	if p.terminal && time.Since(p.shownAt) >= 100*time.Millisecond {
		p.width, _ = fmt.Fprintf(os.Stderr, "\r%s: %d", p.what, count)
		p.shownAt = time.Now()
	}
}

// erase removes the count from the screen. Call it before you print anything else.
func (p *progress) erase() {
	if p.width > 0 {
		fmt.Fprintf(os.Stderr, "\r%s\r", strings.Repeat(" ", p.width))
		p.width = 0
	}
}

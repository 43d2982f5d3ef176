// Package logs writes a client's log. It never blocks its caller. An outage produces only a few lines, however many
// calls and locks it affects.
package logs

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/lualock/lualock/internal/fifo"
)

// A warning is logged in full the first fullLines times. After that, one line in each period gives the number of
// repeats. When a period passes with no repeat, the count starts again.
const (
	fullLines = 10
	period    = 10 * time.Second
)

// Log is safe for concurrent use, and must be drained. Its zero value logs to slog.Default.
type Log struct {
	Logger *slog.Logger

	writer fifo.Worker

	mu     sync.Mutex // guards the rest
	recent map[string]*repeats
}

// repeats is what is known of a message that was logged lately.
type repeats struct {
	logged   int
	leftOut  int   // since the last line
	latest   error // the cause of the latest that was left out
	periodic *time.Timer
}

// Tell logs that a lasting problem has begun or, if cause is nil, that it is over. These lines are never left out,
// so the latest one always describes the present state.
func (l *Log) Tell(message string, cause error) { l.write(context.Background(), message, cause) }

// Warn logs a warning about one call or lock, with the values of ctx.
// There must be only a few different messages, so what varies belongs in the cause.
func (l *Log) Warn(ctx context.Context, message string, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.recent[message]
	if r == nil {
		if l.recent == nil {
			l.recent = map[string]*repeats{}
		}
		r = new(repeats)
		r.periodic = time.AfterFunc(period, func() { l.endPeriod(message, r) })
		l.recent[message] = r
	}
	if r.logged < fullLines {
		r.logged++
		l.write(context.WithoutCancel(ctx), message, cause)
	} else {
		r.leftOut, r.latest = r.leftOut+1, cause
	}
}

func (l *Log) endPeriod(message string, r *repeats) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.leftOut > 0 {
		l.summarize(message, r)
		r.periodic.Reset(period)
	} else if l.recent[message] == r {
		delete(l.recent, message)
	}
}

func (l *Log) summarize(message string, r *repeats) {
	l.write(context.Background(), message, r.latest, "repeats", r.leftOut)
	r.leftOut, r.latest = 0, nil
}

func (l *Log) write(ctx context.Context, message string, cause error, attrs ...any) {
	level := slog.LevelInfo
	if cause != nil {
		level, attrs = slog.LevelWarn, append(attrs, "error", cause)
	}
	l.writer.Add(func() { cmp.Or(l.Logger, slog.Default()).Log(ctx, level, "lualock: "+message, attrs...) })
}

// Drain logs the repeats that are not counted yet, and waits until all is written or the deadline passes.
func (l *Log) Drain(deadline time.Time) {
	l.mu.Lock()
	for message, r := range l.recent {
		if r.periodic.Stop(); r.leftOut > 0 {
			l.summarize(message, r)
		}
	}
	l.recent = nil
	l.mu.Unlock()
	l.writer.Drain(deadline)
}

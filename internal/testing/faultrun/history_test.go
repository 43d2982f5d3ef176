//go:build unix

package faultrun

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/lualock/lualock"
)

// An instant is a reading of CLOCK_MONOTONIC, which all processes share.
type instant = time.Duration

func now() instant {
	var ts unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts); err != nil {
		panic(err)
	}
	return instant(ts.Nano())
}

// instantOf errs by under 100 µs, and early, so that it never invents an overlap.
var instantOf = func() func(time.Time) instant {
	for {
		before, anchor := now(), time.Now()
		if now()-before < 100*time.Microsecond {
			return func(t time.Time) instant { return before + t.Sub(anchor) }
		}
	}
}()

// A hold is what its holder knew of it. It was trusted from From until Until.
type hold struct {
	Worker int
	Job    string
	Name   string
	Token  lualock.Token
	Limit  int // how many may hold the name together
	TTL    time.Duration
	Fence  int64 `json:",omitempty"`

	Asked instant // when the acquire was called
	From  instant // when it returned
	Until instant // the release call or the last ValidUntil, whichever is earlier

	Released bool `json:",omitempty"` // and Redis confirmed it
	Lost     bool `json:",omitempty"`
	Vanished bool `json:",omitempty"` // Redis disowned it while the lease had time to run
}

// An entry is one line of the history: the latest state of a hold, or how a call failed.
type entry struct {
	Hold       *hold  `json:",omitempty"`
	Cancelled  bool   `json:",omitempty"`
	Unexpected string `json:",omitempty"`
}

// A journal appends to the file that all workers share. An entry is one write
// with no buffer, so a signal loses nothing that came before it.
type journal struct{ file *os.File }

func (j journal) write(e entry) {
	line, err := json.Marshal(e)
	if err == nil {
		// SIGKILL can cut a write short. The first newline parts this entry from such a stump.
		_, err = fmt.Fprintf(j.file, "\n%s\n", line)
	}
	if err != nil {
		panic(err)
	}
}

// A witness keeps the journal up to date on one lock. One goroutine owns it.
type witness struct {
	hold
	journal journal
	lock    *lualock.Lock
}

// witness is called as soon as the acquire has returned.
func (j journal) witness(lock *lualock.Lock, h hold) *witness {
	h.From, h.Name, h.Token = now(), lock.Name(), lock.Token()
	h.Fence, _ = lock.Fence()
	w := &witness{hold: h, journal: j, lock: lock}
	w.look()
	return w
}

// look notes a renewal, or a loss that came before the lease's end.
func (w *witness) look() {
	until := instantOf(w.lock.ValidUntil())
	if until != w.Until {
		w.Vanished = w.Vanished || until < w.Until
		w.Until = until
		w.journal.write(entry{Hold: &w.hold})
	}
}

// stopTrusting comes before the release, which the worker may not outlive. It
// returns when the lease would have ended.
func (w *witness) stopTrusting() (leaseEnd instant) {
	w.look()
	leaseEnd, w.Until = w.Until, min(w.Until, now())
	w.journal.write(entry{Hold: &w.hold})
	return leaseEnd
}

func (w *witness) release() {
	leaseEnd := w.stopTrusting()
	err := w.lock.Release()
	w.Released, w.Lost = err == nil, errors.Is(err, lualock.ErrLost)
	w.Vanished = w.Vanished || w.Lost && now() < leaseEnd
	e := entry{Hold: &w.hold}
	if !w.Released && !w.Lost && !errors.Is(err, lualock.ErrUnavailable) {
		e.Unexpected = err.Error()
	}
	w.journal.write(e)
}

// A history is the journal as far as it has been read. The test's goroutine owns it.
type history struct {
	holds      map[lualock.Token]hold
	cancelled  int
	unexpected []string

	journal journal
	lines   *bufio.Reader
	partial []byte
}

func newHistory(t *testing.T) *history {
	file, err := os.CreateTemp("", "lualock-history-*.jsonl")
	must(t, err)
	appender, err := os.OpenFile(file.Name(), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	t.Cleanup(func() {
		_ = file.Close()
		_ = appender.Close()
		if t.Failed() {
			t.Log("the history is kept in", file.Name())
		} else {
			_ = os.Remove(file.Name())
		}
	})
	return &history{holds: map[lualock.Token]hold{}, journal: journal{appender}, lines: bufio.NewReader(file)}
}

// catchUp may be called while the workers run. A hold's end is written before
// its release is sent, so no part of a sound history shows an overlap.
func (h *history) catchUp(t *testing.T) {
	for {
		line, err := h.lines.ReadBytes('\n')
		h.partial = append(h.partial, line...)
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		line, h.partial = h.partial, nil
		if !json.Valid(line) {
			continue // blank, or the last words of a killed worker
		}
		var e entry
		must(t, json.Unmarshal(line, &e))
		if e.Hold != nil {
			h.holds[e.Hold.Token] = *e.Hold
		}
		if e.Cancelled {
			h.cancelled++
		}
		if e.Unexpected != "" {
			h.unexpected = append(h.unexpected, e.Unexpected)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

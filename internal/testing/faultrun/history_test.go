//go:build unix

package faultrun

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"testing"
	"time"

	"github.com/lualock/lualock"
)

// anyNumber is the limit of a read lock.
const anyNumber = math.MaxInt32

// A hold is what its holder knew of it.
type hold struct {
	Worker  int
	Job     string
	Name    string
	Token   lualock.Token
	Limit   int // how many may hold the name together
	TTL     time.Duration
	Guest   string        `json:",omitempty"` // the driver, if it is not Go
	Scoped  bool          `json:",omitempty"` // a guest's scoped form, which succeeds even if its release gets no answer
	Fence   int64         `json:",omitempty"`
	Resumes lualock.Token `json:",omitempty"` // the detached hold that it took over

	Asked instant // when the acquire was called
	From  instant // when it returned
	Until instant // the release call or the last ValidUntil, whichever is earlier

	Outlived  instant `json:",omitempty"` // when its context was last seen alive after ValidUntil
	Releasing instant `json:",omitempty"` // just before Release was called
	Returned  instant `json:",omitempty"` // just after Release returned
	Vanished  instant `json:",omitempty"` // when its holder heard that Redis no longer had it, if the lease had time left

	Overdue  bool `json:",omitempty"` // ValidUntil had passed when Release was called
	Released bool `json:",omitempty"` // Release returned nil
	Lost     bool `json:",omitempty"` // Release returned ErrLost

	// The holder cannot know these. The run adds them before it judges.
	Revoked instant `json:"-"` // just before the operator asked to revoke it
	Proof   proof   `json:"-"` // of a Release that returned nil
	Stray   bool    `json:"-"` // one of its acquires may have run after the hold began
}

// A failure is something that a worker did not expect, such as a permanent error.
type failure struct {
	During span
	Text   string
}

// An entry is one line of the history: the latest state of a hold, how a call failed, or the end of a flood or an ambush.
type entry struct {
	Hold      *hold         `json:",omitempty"`
	Cancelled bool          `json:",omitempty"`
	Failure   *failure      `json:",omitempty"`
	Flood     *floodReport  `json:",omitempty"`
	Ambush    *ambushReport `json:",omitempty"`
	Remark    string        `json:",omitempty"` // is not judged, and is for whoever reads the history of a run that failed
}

// A journal appends to the file that all workers share. An entry is one write
// with no buffer, so a signal loses nothing that came before it.
type journal struct{ file *os.File }

func (j journal) write(e entry) {
	line, err := json.Marshal(e)
	if err == nil {
		// SIGKILL can cut another worker's write short. The first newline separates this entry from such an unfinished line.
		_, err = fmt.Fprintf(j.file, "\n%s\n", line)
	}
	if err != nil {
		panic(err)
	}
}

func (j journal) fail(since instant, format string, args ...any) {
	j.write(entry{Failure: &failure{span{since, now()}, fmt.Sprintf(format, args...)}})
}

// A loop is one job of one worker.
type loop struct {
	worker int
	job    string
}

// A history is the journal as far as it has been read. The test's goroutine owns it.
type history struct {
	holds     []hold
	cancelled int
	failures  []failure
	floods    []floodReport
	ambushes  []ambushReport
	// lastTurn is when each loop got the latest hold that ended as it should.
	lastTurn map[loop]instant

	journal journal
	lines   *bufio.Reader
	partial []byte
	open    map[lualock.Token]int // where in holds to find those that may change yet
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
	return &history{
		lastTurn: map[loop]instant{}, open: map[lualock.Token]int{},
		journal: journal{appender}, lines: bufio.NewReaderSize(file, 1<<16),
	}
}

// catchUp reads the new entries of the journal. It may be called while the workers run: a hold's end is written before
// its release is sent, so even a partial history shows no false overlap.
func (h *history) catchUp(t *testing.T) {
	for {
		line, err := h.lines.ReadBytes('\n')
		h.partial = append(h.partial, line...)
		if errors.Is(err, io.EOF) {
			return
		}
		must(t, err)
		line, h.partial = h.partial, h.partial[:0]
		if len(line) == 1 {
			continue
		}
		var e entry
		if err := json.Unmarshal(line, &e); !errors.As(err, new(*json.SyntaxError)) { // skips the unfinished line of a killed worker
			must(t, err)
			h.add(e)
		}
	}
}

func (h *history) add(e entry) {
	switch {
	case e.Cancelled:
		h.cancelled++
	case e.Failure != nil:
		h.failures = append(h.failures, *e.Failure)
	case e.Flood != nil:
		h.floods = append(h.floods, *e.Flood)
	case e.Ambush != nil:
		h.ambushes = append(h.ambushes, *e.Ambush)
	case e.Hold != nil:
		h.update(*e.Hold)
	}
}

func (h *history) update(latest hold) {
	if i, known := h.open[latest.Token]; known {
		h.holds[i] = latest
	} else {
		h.open[latest.Token] = len(h.holds)
		h.holds = append(h.holds, latest)
	}
	if latest.Returned != 0 {
		delete(h.open, latest.Token)
	}
	if latest.Released || latest.Lost && latest.Job == expiringJob {
		h.lastTurn[loop{latest.Worker, latest.Job}] = latest.From
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

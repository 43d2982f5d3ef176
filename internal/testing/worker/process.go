// Package worker drives a lock client in any language from outside, through a small
// program that takes commands on standard input. docs/protocol.md defines the commands.
package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// Gone is the outcome of a command whose worker ended before it answered.
const Gone Outcome = "gone"

// A Process is a running worker. Its methods are safe for concurrent use.
type Process struct {
	cmd        *exec.Cmd
	ended      chan struct{} // closed once err and complaints are final
	err        error
	complaints bytes.Buffer

	writing sync.Mutex // guards input. A worker that is paused blocks a write, so this is not mu.
	input   io.WriteCloser

	mu      sync.Mutex // guards the rest
	lastID  int
	pending map[int]*Call // nil once the worker's output has ended
}

// A Call is a command that has been sent. Answer may be read once Done is closed.
type Call struct {
	Command
	Done   chan struct{}
	Answer Answer
}

// Start starts a worker. The caller ends it with Kill or Stop.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, ended: make(chan struct{}), pending: map[int]*Call{}}
	cmd.Stderr = &p.complaints
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if p.input, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go p.read(output)
	return p, nil
}

// Send gives the command an ID and sends it. It does not wait for the answer.
func (p *Process) Send(c Command) *Call {
	p.mu.Lock()
	p.lastID++
	c.ID = p.lastID
	call := &Call{Command: c, Done: make(chan struct{}), Answer: Answer{Outcome: Gone, Message: "the worker has ended"}}
	if p.pending == nil {
		close(call.Done)
	} else {
		p.pending[c.ID] = call
	}
	p.mu.Unlock()

	p.writing.Lock()
	defer p.writing.Unlock()
	_ = json.NewEncoder(p.input).Encode(c) // it fails only if the worker has ended, and read reports that
	return call
}

// Wait returns the answer, however long that takes.
func (c *Call) Wait() Answer {
	<-c.Done
	return c.Answer
}

func (p *Process) read(output io.Reader) {
	defer close(p.ended)
	if p.err = p.deliver(json.NewDecoder(output)); p.err != nil {
		_ = p.Signal(os.Kill)
	}
	p.mu.Lock()
	for _, call := range p.pending {
		close(call.Done)
	}
	p.pending = nil
	p.mu.Unlock()
	p.err = errors.Join(p.err, p.cmd.Wait())
}

func (p *Process) deliver(answers *json.Decoder) error {
	for {
		var a Answer
		if err := answers.Decode(&a); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("its output is not an answer: %w", err)
		}
		p.mu.Lock()
		call := p.pending[a.ID]
		delete(p.pending, a.ID)
		p.mu.Unlock()
		if call == nil {
			return fmt.Errorf("it answered the ID %d, which awaits no answer", a.ID)
		}
		call.Answer = a
		close(call.Done)
	}
}

// Signal sends the worker a signal.
func (p *Process) Signal(s os.Signal) error { return p.cmd.Process.Signal(s) }

// Kill ends the worker as a crash would. It fails if the worker had ended already.
func (p *Process) Kill() error {
	select {
	case <-p.ended:
		return p.failure(errors.Join(errors.New("it ended by itself"), p.err))
	default:
		_ = p.Signal(os.Kill)
		<-p.ended
		return nil
	}
}

// Stop closes the worker's input, and kills it if it has not exited after patience.
func (p *Process) Stop(patience time.Duration) error {
	defer time.AfterFunc(patience, func() { _ = p.Signal(os.Kill) }).Stop()
	_ = p.input.Close()
	<-p.ended
	return p.failure(p.err)
}

// Complaints waits for the worker to end, and returns its standard error.
func (p *Process) Complaints() string {
	<-p.ended
	return p.complaints.String()
}

func (p *Process) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the worker %v: %w\n%s", p.cmd.Args, err, p.Complaints())
}

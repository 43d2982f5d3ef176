package main

import (
	"bytes"
	"errors"
	"os"
	"time"
)

// stallLimit is how long a write may still block once a signal has come.
const stallLimit = 2 * time.Second

var errStalled = errors.New("nobody reads the output")

// stdout is where every command but run prints.
var stdout = &output{interrupted: make(chan struct{})}

// output is standard output. After a signal it gives up on a reader that has stalled, such as a pager,
// so that the command can still say on standard error what it did. The command's goroutine owns it.
type output struct {
	interrupted chan struct{} // closed by the first signal
	stalled     bool
}

func (o *output) Write(p []byte) (int, error) {
	if o.stalled {
		return 0, errStalled
	}
	data, done := bytes.Clone(p), make(chan error, 1) // the write may outlive this call
	go func() {
		_, err := os.Stdout.Write(data)
		done <- err
	}()
	interrupted := o.interrupted
	var limit <-chan time.Time
	for {
		select {
		case err := <-done:
			if err != nil {
				return 0, err
			}
			return len(p), nil
		case <-interrupted:
			interrupted, limit = nil, time.After(stallLimit)
		case <-limit:
			o.stalled = true
			return 0, errStalled
		}
	}
}

package wire

import (
	"context"
	"time"
)

// call is a request under way, together with its response so far. It has one owner at a time, such as the Router or
// a pipe. Only the owner reads or writes it.
type call struct {
	Request
	Response

	deadline  time.Time
	lastFault error // why the last attempt failed, if it was tried again
	retries   int   // how often the call was redirected or had to pause; it sets the next pause
	asking    bool  // ASKING goes before the next attempt
	noScripts int   // how often the server did not have the script
	direct    bool  // the sender blocks until the call ends, so it may do the I/O itself; see direct.go
	merging   merging

	// A call has one of these two, to tell its sender that it is finished.
	done  func(Response)
	ready chan struct{}
}

// Start sends the request and returns at once. done is called exactly once,
// within about the timeout, and perhaps before Start returns. It must not block.
func (r *Router) Start(req Request, done func(Response)) {
	r.begin(&call{Request: req, done: done})
}

// Do sends the request and waits for its response, for about the timeout at most.
// It works on a copy of req, as DoUntil does.
func (r *Router) Do(req *Request) Response {
	c := r.beginWaiting(req)
	<-c.ready
	return r.collect(c)
}

// DoUntil is Do, unless ctx ends or closing is closed first. The response then has
// only an Err, which is ctx's or ErrClosed. The request goes on until its Scope is
// cancelled, and late, which may be called once, waits for its real response.
func (r *Router) DoUntil(ctx context.Context, closing <-chan struct{}, req *Request) (response Response, late func() Response) {
	c := r.beginWaiting(req)
	select {
	case <-c.ready:
		return r.collect(c), nil
	case <-ctx.Done():
		response.Err = ctx.Err()
	case <-closing:
		response.Err = ErrClosed
	}
	return response, func() Response {
		<-c.ready
		return r.collect(c)
	}
}

// beginWaiting starts a call whose sender will wait for it. It reuses calls and their channels, which would
// otherwise be most of the garbage that a short request makes.
func (r *Router) beginWaiting(req *Request) *call {
	c, reused := r.spareCalls.Get().(*call)
	if !reused {
		c = &call{ready: make(chan struct{}, 1)}
	}
	c.Request, c.direct = *req, true
	r.begin(c)
	return c
}

func (r *Router) begin(c *call) {
	c.deadline = time.Now().Add(r.cfg.Timeout)
	c.Scope.setFault(nil)
	r.dispatch(c)
}

// collect takes the response out of a finished call, and keeps the call for reuse.
func (r *Router) collect(c *call) Response {
	response := c.Response
	*c = call{ready: c.ready}
	r.spareCalls.Put(c)
	return response
}

// finish returns the call to its sender.
func (c *call) finish() {
	if c.done != nil {
		c.done(c.Response)
	} else {
		c.ready <- struct{}{}
	}
}

func (c *call) fail(err error) {
	c.Reply, c.Err = nil, err
	c.finish()
}

func (c *call) recordFault(err error) {
	c.lastFault = err
	c.Scope.setFault(&err)
}

// markUnanswered notes that we will never learn what the latest attempt did.
func (c *call) markUnanswered() {
	if c.Unanswered.IsZero() {
		c.Unanswered = c.Sent
	}
}

// noteRefusal records whether the latest attempt may have written something, although the server answered it with an error.
func (c *call) noteRefusal(code string) {
	if c.Script != nil && (code == "ERR" || code == "NONLOCAL") {
		c.MayHaveWritten = true // both can stop a script halfway
	}
	if code == "PROXYLOST" {
		c.markUnanswered() // the error is a proxy's, and the server's own reply was lost
	}
}

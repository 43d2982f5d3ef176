package protocol

import (
	"context"

	"github.com/lualock/lualock/internal/wire"
)

// Call is a request that is ready to be sent, and whose answer is an A. Nothing is sent until one of its methods is
// called. Each way of sending it gives exactly one result, within about one command timeout.
//
// No method changes a Call or keeps a reference to it. It is passed by pointer only because it is large: a copy in
// every frame would make the stack of each waiting goroutine grow.
type Call[A any] struct {
	// A Deployment's call is one command, and the function that reads its reply. These are plain fields and not a
	// closure, so that a caller who waits for the result needs no further allocation.
	router  *wire.Router
	request wire.Request
	decode  func(wire.Response) (A, error)

	// Any other Store's call is a function.
	start func(done func(Result[A]))
}

// NewCall returns a Call that is sent by calling start, which must behave as [Call.Start] does.
func NewCall[A any](start func(done func(Result[A]))) Call[A] { return Call[A]{start: start} }

// Start sends the call and returns at once. done may be called before Start
// returns, or on a goroutine that others depend on, so it must not block.
func (c *Call[A]) Start(done func(Result[A])) {
	if c.start != nil {
		c.start(done)
		return
	}
	decode := c.decode
	c.router.Start(c.request, func(response wire.Response) { done(resultOf(response, decode)) })
}

// Do sends the call and waits for its result.
func (c *Call[A]) Do() Result[A] {
	if c.start != nil {
		return <-startWithChannel(c.start)
	}
	return resultOf(c.router.Do(&c.request), c.decode)
}

// DoUntil is Do, unless ctx ends or closing is closed first. The result then has
// only an Err, which is ctx's or ErrClosed. The request goes on until its Scope is
// cancelled, and late, which may be called once, waits for its real result.
func (c *Call[A]) DoUntil(ctx context.Context, closing <-chan struct{}) (result Result[A], late func() Result[A]) {
	if c.start != nil {
		return waitUntil(ctx, closing, startWithChannel(c.start))
	}
	decode := c.decode
	response, lateResponse := c.router.DoUntil(ctx, closing, &c.request)
	if lateResponse != nil {
		late = func() Result[A] { return resultOf(lateResponse(), decode) }
	}
	return resultOf(response, decode), late
}

func waitUntil[A any](ctx context.Context, closing <-chan struct{}, results <-chan Result[A]) (result Result[A], late func() Result[A]) {
	select {
	case result = <-results:
		return result, nil
	case <-ctx.Done():
		result.Err = ctx.Err()
	case <-closing:
		result.Err = ErrClosed
	}
	return result, func() Result[A] { return <-results }
}

func startWithChannel[A any](start func(done func(Result[A]))) <-chan Result[A] {
	results := make(chan Result[A], 1)
	start(func(result Result[A]) { results <- result })
	return results
}

func resultOf[A any](response wire.Response, decode func(wire.Response) (A, error)) Result[A] {
	result := Result[A]{Err: response.Err, Attempts: response.Attempts}
	if result.Err == nil {
		result.Answer, result.Err = decode(response)
		// The command has run. If its reply is one that we cannot use, it may still have written something.
		result.MayHaveWritten = result.MayHaveWritten || result.Err != nil
	}
	return result
}

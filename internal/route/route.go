// Package route takes a call to its server, and sends it again until it has an
// answer or its time is up. It knows nothing of locks.
package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/pipe"
)

// Config describes the servers and how to reach them.
type Config struct {
	Addr    string
	Dial    func(ctx context.Context, addr string) (redis.Conn, error)
	Timeout time.Duration // for one call, resends included
	Warn    func(error)   // is told when an outage begins; must not block
}

// Router is safe for concurrent use.
type Router struct {
	cfg  Config
	pipe *pipe.Pipe
}

// New returns a Router, which must be closed. It does not touch the network.
func New(cfg Config) *Router {
	r := &Router{cfg: cfg}
	r.pipe = pipe.New(pipe.Config{Dial: r.Dial, Timeout: cfg.Timeout, Return: r.settle, Warn: cfg.Warn})
	return r
}

// Send starts the call and does not block. When Done is called, Err is nil,
// pipe.ErrClosed, pipe.ErrAbandoned, an ErrUnavailable or a permanent fault.
func (r *Router) Send(c *pipe.Call) {
	c.Deadline = time.Now().Add(r.cfg.Timeout)
	r.pipe.Send(c)
}

// Masters returns the address of every server that holds keys, for Call.Node.
func (r *Router) Masters(context.Context) ([]string, error) { return []string{r.cfg.Addr}, nil }

// Close fails the calls that remain and closes the connections.
func (r *Router) Close() { r.pipe.Close() }

// Dial opens a connection that belongs to the caller.
func (r *Router) Dial(ctx context.Context) (redis.Conn, error) {
	return r.dial(ctx, r.cfg.Addr)
}

// dial returns when ctx ends even if Config.Dial does not: a pool's Dial and
// redigo's TLS handshake take no context.
func (r *Router) dial(ctx context.Context, addr string) (redis.Conn, error) {
	type dialed struct {
		conn redis.Conn
		err  error
	}
	result := make(chan dialed)
	go func() {
		conn, err := r.cfg.Dial(ctx, addr)
		select {
		case result <- dialed{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case d := <-result:
		return d.conn, d.err
	case <-ctx.Done():
		return nil, errors.New("connecting took longer than the command timeout")
	}
}

// settle finishes a call that a pipe has returned, or sends it again.
func (r *Router) settle(c *pipe.Call) {
	err := c.Err
	code := replyCode(err)
	if code == "ERR" && c.Script != nil {
		c.MarkUnsure() // a script that fails keeps the writes that it has made
	}
	switch {
	case c.Fallback != nil && refusesArgs(code):
		c.Args, c.Fallback = c.Fallback(c.Args), nil
		r.pipe.Send(c)
		return
	case err == nil, errors.Is(err, pipe.ErrClosed), errors.Is(err, pipe.ErrAbandoned), isPermanent(err):
		c.Done()
		return
	case errors.Is(err, pipe.ErrTimeout):
		giveUp(c, cmp.Or(c.LastFault(), err))
		return
	}
	failedBefore := c.LastFault() != nil
	c.RecordFault(err)
	var dialErr *pipe.DialError
	dialFailed := errors.As(err, &dialErr)
	switch {
	case c.FailFast && (dialFailed || failedBefore), time.Now().After(c.Deadline):
		giveUp(c, err)
	case code == "":
		r.pipe.Send(c) // the pipe paces its own dials
	default:
		c.Retries++
		time.AfterFunc(pipe.Backoff(c.Retries-1, r.cfg.Timeout), func() { r.pipe.Send(c) })
	}
}

func giveUp(c *pipe.Call, cause error) {
	c.Err = fmt.Errorf("%w: %w", ErrUnavailable, cause)
	c.Done()
}

package route

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/pipe"
)

// promptRedirects is how many redirects a call follows with no pause. More
// than that means that the nodes disagree, and need time.
const promptRedirects = 4

// settle finishes a call that the pipe to addr has returned, or sends it again.
func (r *Router) settle(addr string, c *pipe.Call) {
	err := c.Err
	if err == nil {
		c.Done()
		return
	}
	code := replyCode(err)
	if c.Script != nil && (code == "ERR" || code == "NONLOCAL") {
		c.MarkUnsure() // a script that fails keeps the writes that it has made
	}
	switch {
	case errors.Is(err, pipe.ErrAbandoned):
		c.Done()
	case errors.Is(err, pipe.ErrClosed):
		r.dispatch(c) // the pipe was retired; if the Router is closed, that says so
	case c.Fallback != nil && refusesArgs(code):
		c.Args, c.Fallback = c.Fallback(c.Args), nil
		r.dispatch(c)
	case code == "CROSSSLOT":
		finish(c, fmt.Errorf("%w: on a Cluster, a name with braces needs a hash tag for this, as in {tag}:name: %w", errors.ErrUnsupported, err))
	case code == "MOVED", code == "ASK":
		r.redirect(addr, c, code == "ASK")
	case isPermanent(err):
		c.Done()
	default:
		r.retry(c, code)
	}
}

// retry follows a fault that may pass.
func (r *Router) retry(c *pipe.Call, code string) {
	err := c.Err
	if code != "TRYAGAIN" && c.Node == "" {
		r.topology.suspect()
	}
	if errors.Is(err, pipe.ErrTimeout) {
		finish(c, unavailable(cmp.Or(c.LastFault(), err)))
		return
	}
	failedBefore := c.LastFault() != nil
	c.RecordFault(err)
	switch {
	case c.FailFast && (failedBefore || errors.As(err, new(*pipe.DialError))), time.Now().After(c.Deadline):
		finish(c, unavailable(err))
	case code == "":
		r.dispatch(c) // a pipe paces its own dials
	default:
		r.later(c, func() { r.dispatch(c) })
	}
}

func (r *Router) redirect(from string, c *pipe.Call, once bool) {
	slot, addr, err := parseRedirect(c.Err, from)
	switch {
	case err != nil:
		finish(c, err)
		return
	case r.cfg.Fixed || r.cfg.Service != "":
		finish(c, fmt.Errorf("%w: the server is part of a Cluster, which needs a redis:// URL: %w", errors.ErrUnsupported, c.Err))
		return
	case time.Now().After(c.Deadline):
		// Redis 6.0 says TRYAGAIN only at the far end of an ASK, so that may be the real obstacle.
		finish(c, unavailable(cmp.Or(c.LastFault(), errors.New("the Cluster's nodes disagree on where the key is"))))
		return
	case !once:
		r.topology.moved(slot, addr)
	}
	c.Asking = once
	if c.Retries < promptRedirects {
		c.Retries++
		r.sendTo(addr, c)
	} else {
		r.later(c, func() { r.sendTo(addr, c) })
	}
}

// unlocated holds a call back until the topology knows its server.
func (r *Router) unlocated(c *pipe.Call, err error) {
	failed := !errors.Is(err, errLocating)
	switch {
	case r.ctx.Err() != nil:
		finish(c, pipe.ErrClosed)
	case c.Abandoned():
		finish(c, pipe.ErrAbandoned)
	case isPermanent(err):
		finish(c, err)
	case failed && c.FailFast, time.Now().After(c.Deadline):
		finish(c, unavailable(err))
	default:
		if failed {
			c.RecordFault(err)
		}
		r.later(c, func() { r.dispatch(c) })
	}
}

func (r *Router) later(c *pipe.Call, resend func()) {
	c.Retries++
	time.AfterFunc(pipe.Backoff(c.Retries-1, r.cfg.Timeout), resend)
}

func unavailable(cause error) error {
	if errors.Is(cause, ErrUnavailable) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, cause)
}

func finish(c *pipe.Call, err error) {
	c.Reply, c.Err = nil, err
	c.Done()
}

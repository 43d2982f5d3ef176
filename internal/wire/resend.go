package wire

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// promptRedirects is how many redirects a call follows with no pause. More
// than that means that the nodes disagree, and need time.
const promptRedirects = 4

// settle finishes a call that the pipe to addr has returned, or sends it again.
func (r *Router) settle(addr string, c *call) {
	err := c.Err
	if err == nil {
		if c.refutesMerging() {
			r.mergingDisabled.Store(true)
		}
		c.finish()
		return
	}
	code := replyCode(err)
	c.noteRefusal(code)
	switch {
	case errors.Is(err, errCancelled), c.Once:
		c.finish()
	case errors.Is(err, errOverloaded) && c.Sent.IsZero():
		c.fail(errNotSent)
	case errors.Is(err, errOverloaded):
		c.fail(unavailable(err))
	case errors.Is(err, ErrClosed):
		// The pipe's server is no longer a master. If the whole Router is closed, dispatch fails the call.
		r.dispatch(c)
	case c.Fallback != nil && refusesArgs(code):
		c.Args, c.Fallback, c.FellBack = c.Fallback(c.Args), nil, true
		r.dispatch(c)
	case code == "CROSSSLOT":
		c.fail(fmt.Errorf("%w: on a Cluster, a name with braces needs a hash tag for this, as in {tag}:name: %w", errors.ErrUnsupported, err))
	case code == "MOVED", code == "ASK":
		r.redirect(addr, c, code == "ASK")
	case isPermanent(err):
		c.fail(r.withSentinelHint(err))
	default:
		r.retry(c, code)
	}
}

// retry sends a call again after a transient reply or a failed connection, if the call has time left.
func (r *Router) retry(c *call, code string) {
	err := c.Err
	if code != "TRYAGAIN" && c.Node == "" {
		r.topology.suspect()
	}
	if errors.Is(err, errTimeout) {
		c.fail(unavailable(cmp.Or(c.lastFault, err)))
		return
	}
	failedBefore := c.lastFault != nil
	c.recordFault(err)
	switch {
	case c.FailFast && (failedBefore || errors.As(err, new(*dialError))), time.Now().After(c.deadline):
		c.fail(unavailable(err))
	case code == "":
		r.dispatch(c) // the connection failed, and the pipe itself pauses between dials
	default:
		r.afterBackoff(c, func() { r.dispatch(c) })
	}
}

// redirect follows a MOVED or an ASK. once is true for an ASK, which applies to the next attempt only.
func (r *Router) redirect(from string, c *call, once bool) {
	slot, addr, err := parseRedirect(c.Err, from)
	switch {
	case r.cfg.Fixed || r.cfg.Service != "":
		c.fail(fmt.Errorf("%w: the server is part of a Cluster, which needs a redis:// URL without cluster=false: %w",
			errors.ErrUnsupported, c.Err))
		return
	case errors.Is(err, errUnknownNode):
		c.Err = err
		r.retry(c, "MOVED")
		return
	case err != nil:
		c.fail(err)
		return
	case time.Now().After(c.deadline):
		// On Redis 6.0, a call for a migrating slot can alternate between an ASK and a TRYAGAIN from the node that
		// the ASK leads to. So if there was an earlier fault, we report that as the cause.
		c.fail(unavailable(cmp.Or(c.lastFault, errors.New("the Cluster's nodes disagree on where the key is"))))
		return
	case !once:
		r.topology.moved(slot, addr)
	}
	r.redirectedTo.Store(addr, true)
	c.asking = once
	if c.retries < promptRedirects {
		c.retries++
		r.sendTo(addr, c)
	} else {
		r.afterBackoff(c, func() { r.sendTo(addr, c) })
	}
}

// awaitLocation handles a call whose server the topology does not know, for the reason err. It tries the call again
// after a pause, or fails it.
func (r *Router) awaitLocation(c *call, err error) {
	failed := !errors.Is(err, errLocating)
	if failed || time.Now().After(c.deadline) {
		r.serversUnknown.Store(true)
	}
	switch {
	case r.ctx.Err() != nil:
		c.fail(ErrClosed)
	case c.Scope.isCancelled():
		c.fail(errCancelled)
	case isPermanent(err):
		c.fail(err)
	case failed && c.FailFast, time.Now().After(c.deadline):
		c.fail(unavailable(err))
	default:
		if failed {
			c.recordFault(err)
		}
		r.afterBackoff(c, func() { r.dispatch(c) })
	}
}

// afterBackoff calls resend after a pause that grows with each retry.
func (r *Router) afterBackoff(c *call, resend func()) {
	c.retries++
	time.AfterFunc(Backoff(c.retries-1, r.cfg.Timeout), resend)
}

package lualock

import (
	"fmt"
	"time"
)

// Close fails waiters with [ErrClosed] and ends the holders' contexts with the
// same cause. It then waits for the holders to release, and renews their locks
// meanwhile, for at most one command timeout.
//
// Close never deletes a lock whose work may still run. Locks that are not
// released by then are lost and left to expire, and the error counts them. A
// second call repeats the first one's answer.
func (c *Client) Close() error {
	c.closeOnce.Do(func() { c.closeErr = c.close() })
	return c.closeErr
}

func (c *Client) close() error {
	c.mu.Lock()
	close(c.closing)
	c.mu.Unlock()
	for _, l := range c.leases.Values() {
		l.interrupt(failed("hold", l.name, ErrClosed))
	}

	idle := make(chan struct{})
	go func() {
		c.busy.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(c.timeout):
	}

	unreleased := 0
	for _, l := range c.leases.Values() {
		if l.loseIfHeld(fmt.Errorf("%w: %w", ErrLost, ErrClosed)) {
			unreleased++
		}
	}
	c.store.Close()
	<-idle
	c.report.drain(c.timeout)
	if unreleased > 0 {
		return fmt.Errorf("lualock: close: %d lock(s) still held, and left to expire", unreleased)
	}
	return nil
}

func (c *Client) isClosing() bool {
	select {
	case <-c.closing:
		return true
	default:
		return false
	}
}

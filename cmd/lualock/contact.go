package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/wire"
)

// pingInterval is the pause between pings of a server that is not ready.
const pingInterval = 100 * time.Millisecond

// firstContact turns the outcome of a PING into the error to exit with, if any.
func firstContact(err error) error {
	switch {
	case err == nil, wire.Code(err) == "NOPERM": // logged in, though PING is not allowed
		return nil
	case errors.Is(err, context.Canceled):
		return err
	default:
		return &exitError{exitUnavailable, err}
	}
}

// awaitServer makes first contact for run, and returns how much of the wait that used up.
//
// A server that cannot be reached is often a wrong URL, so that fails at once. One
// that says "not now", as while it loads or has no master, gets as long as the lock would.
func (j *job) awaitServer(ctx context.Context) (waited time.Duration, err error) {
	err = j.client.Ping(ctx)
	limit, limited := j.flags.maxWait()
	if limited && limit == 0 || !j.servers.gotTransientReply(ctx, err) {
		return 0, firstContact(err)
	}
	began := time.Now()
	if limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	for errors.Is(err, lualock.ErrUnavailable) {
		select {
		case <-time.After(pingInterval):
		case <-ctx.Done():
			return 0, firstContact(err)
		}
		// A ping that the end of the wait cuts short says less than the one before it.
		if latest := j.client.Ping(ctx); latest == nil || ctx.Err() == nil {
			err = latest
		}
	}
	return time.Since(began), firstContact(err)
}

// gotTransientReply reports whether a ping failed on a server's own word that the fault may pass.
func (s *servers) gotTransientReply(ctx context.Context, pingErr error) bool {
	if !errors.Is(pingErr, lualock.ErrUnavailable) {
		return false
	}
	if !s.isQuorum() {
		return wire.Code(pingErr) != ""
	}
	// A quorum's error does not keep its servers' replies, so each is asked by itself.
	return slices.ContainsFunc(s.flagged, func(url string) bool {
		member := servers{flagged: []string{url}, tls: s.tls}
		client, err := member.open()
		if err != nil {
			return false
		}
		defer client.Close()
		return member.gotTransientReply(ctx, client.Ping(ctx))
	})
}

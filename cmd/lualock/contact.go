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

// firstContact turns the result of a command's first PING into the error to exit with, or nil. Every command begins
// with that PING, so that a wrong URL or password gets an exit code of its own.
func firstContact(err error) error {
	switch {
	case err == nil, wire.Code(err) == "NOPERM": // the login worked, and this user is only not allowed to PING
		return nil
	case errors.Is(err, context.Canceled):
		return err
	default:
		return &exitError{exitUnavailable, err}
	}
}

// awaitServer pings the server before run asks for the lock. It returns how much of the time for --wait it has used.
//
// If the server cannot be reached, the URL is often wrong, so awaitServer fails at once. If the server sends a
// transient reply, for example while it loads its data, awaitServer waits for as long as run would wait for the lock.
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
		// If the wait ends during a ping, that ping's error only says so. Keep the earlier error, which names the cause.
		if latest := j.client.Ping(ctx); latest == nil || ctx.Err() == nil {
			err = latest
		}
	}
	return time.Since(began), firstContact(err)
}

// gotTransientReply reports whether a ping failed because a server sent a transient reply, and not because
// no server could be reached.
func (s *servers) gotTransientReply(ctx context.Context, pingErr error) bool {
	if !errors.Is(pingErr, lualock.ErrUnavailable) {
		return false
	}
	if !s.isQuorum() {
		return wire.Code(pingErr) != ""
	}
	// A quorum's error does not include the replies of its servers, so we ping each server separately.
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

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/wire"
)

// batchTimeout is the command timeout for work on keys. It is longer than the library's default, because a request may
// wait behind a thousand others that were sent with it.
const batchTimeout = 5 * time.Second

// quietWire logs nothing, since a command reports each failure itself, in one line.
var quietWire = wire.Options{Timeout: batchTimeout, Log: func(string, error) {}}

func (s *servers) wireOptions() (options wire.Options, err error) {
	options = quietWire
	options.TLSConfig, err = s.tls.config()
	return options, err
}

// router connects to the server and checks with a PING that it answers. It serves the commands that work on keys and not on locks.
func (s *servers) router(ctx context.Context) (*wire.Router, error) {
	url, err := s.url()
	if err != nil {
		return nil, err
	}
	options, err := s.wireOptions()
	if err != nil {
		return nil, err
	}
	target, err := options.Target(url)
	if err != nil {
		return nil, usagef("%w", err)
	}
	router := wire.Open(target, options)
	responses, err := keyspace.Pipeline(ctx, router, wire.Request{Command: "PING", FailFast: true})
	if err == nil && responses[0].Err != nil {
		err = fmt.Errorf("ping: %w", responses[0].Err)
	}
	if err := firstContact(err); err != nil {
		router.Close()
		return nil, err
	}
	return router, nil
}

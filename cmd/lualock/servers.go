package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"

	"github.com/lualock/lualock"
)

// servers holds the flags that say where Redis is and how to connect to it.
type servers struct {
	// flagged has the value of each --url flag.
	flagged []string
	tls     tlsFlags

	readAll *bool // nil unless the flag was given
}

func (s *servers) isQuorum() bool { return len(s.flagged) > 1 }

func (s *servers) url() (string, error) {
	switch len(s.flagged) {
	case 0:
		return cmp.Or(os.Getenv("LUALOCK_URL"), os.Getenv("REDIS_URL"), "redis://localhost:6379"), nil
	case 1:
		return s.flagged[0], nil
	default:
		return "", usagef("this command takes one --url: for a quorum, run it on each server in turn")
	}
}

// open returns a client, and does not connect yet. The client logs nothing unless opts say so, since a command reports
// each failure itself, in one line.
func (s *servers) open(opts ...lualock.ClientOption) (*lualock.Client, error) {
	opts = append([]lualock.ClientOption{lualock.WithLogger(slog.New(slog.NewTextHandler(io.Discard, nil)))}, opts...)
	config, err := s.tls.config()
	if err != nil {
		return nil, err
	}
	if config != nil {
		opts = append(opts, lualock.WithTLSConfig(config))
	}
	if s.isQuorum() {
		return lualock.OpenQuorum(s.flagged, opts...)
	}
	url, err := s.url()
	if err != nil {
		return nil, err
	}
	return lualock.Open(url, opts...)
}

// runRequest opens a client, checks the request's arguments and that the server answers, and then runs the request.
func (s *servers) runRequest(ctx context.Context, request func(context.Context, *lualock.Client) error) error {
	client, err := s.open()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := checkArguments(func(ctx context.Context) error { return request(ctx, client) }); err != nil {
		return err
	}
	if err := firstContact(client.Ping(ctx)); err != nil {
		return err
	}
	return request(ctx, client)
}

// checkArguments returns the library's error if a request has invalid arguments, and sends nothing. It runs the
// request with a cancelled context. That works because the library checks arguments before it looks at the context.
func checkArguments(request func(context.Context) error) error {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	if err := request(ended); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

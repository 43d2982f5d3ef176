package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/wire"
)

// batchTimeout is longer than the library's timeout, since a call waits behind the rest of its batch.
const batchTimeout = 5 * time.Second

// quietWire logs nothing, since a command reports each failure itself, in one line.
var quietWire = wire.Options{Timeout: batchTimeout, Log: func(string, error) {}}

const hashAdvice = "A hash may be a Redisson lock. To tell, use --read-all, as a user who may run HLEN and HKEYS."

func (s *servers) wireOptions() (options wire.Options, err error) {
	options = quietWire
	options.TLSConfig, err = s.tls.config()
	return options, err
}

func (s *servers) readAllFlag(cmd *cobra.Command) {
	cmd.Flags().BoolFunc("read-all", "also read hashes' field names and wrapped keys, which an ACL may deny (default true, unless the URL names a user)",
		func(value string) error {
			given, err := strconv.ParseBool(value)
			s.readAll = &given
			return err
		})
}

// mayReadAll does not just try. A user with no more than the published ACL
// rules would be denied, and each denial is an entry in the server's ACL LOG.
func (s *servers) mayReadAll() bool {
	if s.readAll != nil {
		return *s.readAll
	}
	url, _ := s.url()
	target, _ := wire.Parse(url) // first contact has judged it
	return target.Login.User == "" || target.Login.User == "default"
}

// router makes first contact for the commands that work on keys and not on locks.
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
	responses, err := keyspace.Exchange(ctx, router, wire.Request{Command: "PING", FailFast: true})
	if err == nil && responses[0].Err != nil {
		err = fmt.Errorf("ping: %w", responses[0].Err)
	}
	if err := firstContact(err); err != nil {
		router.Close()
		return nil, err
	}
	return router, nil
}

// patternArg refuses an empty pattern. That is a shell variable that was not set
// far more often than a search for the empty key, and would pass for a clean audit.
func patternArg(arg string) (keyspace.Pattern, error) {
	if arg == "" {
		return keyspace.Pattern{}, usagef("the pattern is empty")
	}
	return keyspace.ParsePattern(arg), nil
}

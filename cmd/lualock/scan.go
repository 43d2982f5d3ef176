package main

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/wire"
)

const hashAdvice = "A hash may be a Redisson lock. To tell, use --read-all, as a user who may run HLEN and HKEYS."

func (s *servers) readAllFlag(cmd *cobra.Command) {
	cmd.Flags().BoolFunc("read-all",
		"also read hashes' field names and wrapped keys, which an ACL may deny (default true, unless the URL names a user)",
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

// patternArg refuses an empty pattern. That is a shell variable that was not set
// far more often than a search for the empty key, and would pass for a clean audit.
func patternArg(arg string) (keyspace.Pattern, error) {
	if arg == "" {
		return keyspace.Pattern{}, usagef("the pattern is empty")
	}
	return keyspace.ParsePattern(arg), nil
}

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

// mayReadAll reports whether to read hashes and wrapped keys. Without --read-all, it says no if the URL names a
// user. We do not simply try: a user who has only the documented ACL rules would be denied, and each denial adds
// an entry to the server's ACL LOG.
func (s *servers) mayReadAll() bool {
	if s.readAll != nil {
		return *s.readAll
	}
	url, _ := s.url()
	target, _ := wire.Parse(url) // the URL is valid, or connecting would have failed
	return target.Login.User == "" || target.Login.User == "default"
}

// patternArg parses a pattern, and refuses an empty one. That nearly always comes from an unset shell variable, and an
// audit would then wrongly report that all is clean.
func patternArg(arg string) (keyspace.Pattern, error) {
	if arg == "" {
		return keyspace.Pattern{}, usagef("the pattern is empty")
	}
	return keyspace.ParsePattern(arg), nil
}

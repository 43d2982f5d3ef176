package main

import (
	"cmp"
	"strings"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/keyspace"
)

// likelyCauses explains the findings of an audit, in one paragraph for each cause.
func likelyCauses(r *audit.Report) []string {
	causes := []string{}
	has := func(kind audit.Kind) bool { return r.Findings[kind].Count > 0 }
	if has(audit.Overdue) {
		causes = append(causes, "A lock helper takes these keys with SETNX, stores the expiry time as the value and sets no TTL, "+
			"so each unlock that misses leaves a key for ever. In Java, the usual reason is that SETNX writes the plain name "+
			"while DEL sends it through the serializer. An application's own timestamps look the same.")
	} else if has(audit.NotDue) {
		causes = append(causes, "A lock helper stores the expiry time as the value and sets no TTL. "+
			"None of these keys is overdue yet, but any whose unlock is missed will stay for ever.")
	}
	if r.JavaTwins > 0 {
		causes = append(causes, "Some names exist both plain and Java-serialized, so two calls disagree on the key: "+
			"what one writes, the other never reads or deletes. Give every call the same key serializer (in Spring, StringRedisSerializer).")
	} else if has(audit.JavaName) {
		causes = append(causes, "A Java client sends names through ObjectOutputStream, as Spring's RedisTemplate does by default. "+
			"Such a lock does not exclude one taken under the plain name. Set its key serializer to StringRedisSerializer.")
	}
	if has(audit.WrappedName) {
		causes = append(causes, "A client sends names through a JSON, XML or Java serializer, so such a lock does not exclude one taken "+
			"under the plain name. Give every call the same key serializer (in Spring, StringRedisSerializer).")
	}
	if has(audit.Seconds) {
		causes = append(causes, "A lock helper stores the expiry time in Unix seconds and sets no TTL. An ID or a counter can look "+
			"the same, so reap deletes such keys only with --seconds.")
	}
	if r.Unexplained[audit.NoTime] > 0 {
		causes = append(causes, "A string with no TTL and no time is either a lock whose EXPIRE never followed its SETNX, or ordinary data.")
	}
	if r.Unexplained[audit.OtherType] > 0 && r.UnreadHashes == 0 {
		causes = append(causes, "A key that is not a string is probably ordinary data, and reap never touches it. "+
			"Narrow the pattern to leave it out. If a lock has that name, give the lock another one.")
	}
	return causes
}

// afterAudit returns the commands to suggest after an audit. None of them changes a key.
func (s *servers) afterAudit(pattern keyspace.Pattern, r *audit.Report) []string {
	next := []string{}
	suggest := func(kind audit.Kind, flags ...string) {
		if r.WrappedLeaks {
			flags = append(flags, "--wrapped")
		}
		if glob, found := reapPattern(pattern, r.Findings[kind]); found && r.Unexplained[kind] > 0 {
			next = append(next, s.nextCommand("reap", glob, flags...))
		}
	}
	suggest(audit.Overdue)
	suggest(audit.Seconds, "--seconds")
	suggest(audit.NoTime, "--expire", "24h")
	if len(next) == 0 && !r.Clean() {
		next = append(next, s.nextCommand("list", pattern.String()))
	}
	return next
}

// reapPattern returns a pattern with which reap would find the keys of f. That is the audit's own pattern, unless reap
// would refuse it as too wide. In that case the pattern is made from the name of an example key.
func reapPattern(pattern keyspace.Pattern, f *audit.Finding) (string, bool) {
	for _, example := range f.Examples {
		if pattern.Specific() {
			return pattern.String(), true
		}
		name := string(*cmp.Or(example.DecodedName, &example.Key))
		glob := keyspace.Escape(name)
		if colon := strings.LastIndex(name, ":"); colon > 0 {
			glob = keyspace.Escape(name[:colon]) + ":*"
		}
		glob = strings.ReplaceAll(glob, "\x00", "?") // a command-line argument cannot contain a NUL byte
		if keyspace.ParsePattern(glob).Specific() {
			return glob, true
		}
	}
	return "", false
}

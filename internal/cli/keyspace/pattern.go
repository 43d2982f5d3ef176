package keyspace

import (
	"strings"
	"unicode"
)

// Pattern is a glob with Redis's rules. The server matches plain keys itself. We need our own matcher for the names
// that the server cannot see: one that a serializer has wrapped, and one that is part of a queue's key.
type Pattern struct {
	source string
	parts  []part
}

// part is a star, a run of literal bytes, or one byte out of a set.
type part struct {
	star    bool
	literal string
	set     *[256]bool
}

// ParsePattern never fails, since Redis gives every string a meaning.
func ParsePattern(source string) Pattern {
	p := Pattern{source: source}
	for rest := source; rest != ""; {
		c := rest[0]
		rest = rest[1:]
		var next part
		switch {
		case c == '*':
			next.star = true
		case c == '?':
			next.set, _ = parseClass("^]")
		case c == '[':
			next.set, rest = parseClass(rest)
		case c == '\\' && rest != "":
			next.literal, rest = rest[:1], rest[1:]
		default:
			next.literal = string([]byte{c})
		}
		if last := len(p.parts) - 1; next.literal != "" && last >= 0 && p.parts[last].literal != "" {
			p.parts[last].literal += next.literal
		} else {
			p.parts = append(p.parts, next)
		}
	}
	return p
}

// parseClass reads what follows a '['. A class that is never closed runs to the end.
func parseClass(s string) (set *[256]bool, rest string) {
	set = new([256]bool)
	s, negated := strings.CutPrefix(s, "^")
	for s != "" && s[0] != ']' {
		from, to, width := s[0], s[0], 1
		if s[0] == '\\' && len(s) >= 2 {
			from, to, width = s[1], s[1], 2
		} else if len(s) >= 3 && s[1] == '-' {
			from, to, width = min(s[0], s[2]), max(s[0], s[2]), 3
		}
		for c := int(from); c <= int(to); c++ {
			set[c] = true
		}
		s = s[width:]
	}
	for c := range set {
		set[c] = set[c] != negated
	}
	return set, strings.TrimPrefix(s, "]")
}

// String returns the pattern as it was given.
func (p Pattern) String() string { return p.source }

// Specific reports whether there is a letter or digit outside the wildcards and classes.
func (p Pattern) Specific() bool {
	for _, part := range p.parts {
		if strings.ContainsFunc(part.literal, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			return true
		}
	}
	return false
}

func (p Pattern) matches(name string) bool {
	// After a mismatch, go back to the latest star and let it match one more byte.
	star, afterStar := -1, 0
	for i, at := 0, 0; i < len(p.parts) || at < len(name); {
		var next part
		if i < len(p.parts) {
			next = p.parts[i]
		}
		switch {
		case next.star:
			star, afterStar = i, at
		case next.literal != "" && strings.HasPrefix(name[at:], next.literal):
			at += len(next.literal)
		case next.set != nil && at < len(name) && next.set[name[at]]:
			at++
		case star >= 0 && afterStar < len(name):
			afterStar++
			i, at = star, afterStar
		default:
			return false
		}
		i++
	}
	return true
}

var escaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Escape returns the glob that matches only name.
func Escape(name string) string { return escaper.Replace(name) }

package main

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var needsNoQuote = regexp.MustCompile(`^[\w@+:,./-]+$`)

// nextCommand returns a command line that the user can paste into a shell. It repeats the TLS flags and --url. The
// user then has to type the password again, but without --url the line would reach a different server.
func (s *servers) nextCommand(verb, operand string, flags ...string) string {
	words := []string{"lualock", verb}
	for _, url := range s.flagged {
		words = append(words, "--url", hidePassword(url))
	}
	words = append(words, s.tls.words()...)
	words = append(words, flags...)
	if strings.HasPrefix(operand, "-") {
		words = append(words, "--")
	}
	words = append(words, operand)
	for i, word := range words {
		words[i] = shellWord(word)
	}
	return strings.Join(words, " ")
}

// shellWord quotes word for a POSIX shell. It uses the $'...' form if word has bytes that a terminal cannot show.
func shellWord(word string) string {
	switch {
	case needsNoQuote.MatchString(word):
		return word
	case utf8.ValidString(word) && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	quoted := []byte("$'")
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' || c == '!' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + "'"
}

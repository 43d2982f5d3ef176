package main

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var needsNoQuote = regexp.MustCompile(`^[\w@+:,./-]+$`)

// nextCommand is a line to paste into a shell. It repeats --url, even if the
// password has to be typed again: without it, the line would reach another server.
// It repeats the TLS flags too.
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

// shellWord quotes for a POSIX shell. What a terminal cannot show takes $'...'.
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

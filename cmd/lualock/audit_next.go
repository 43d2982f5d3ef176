package main

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	urlLogin     = regexp.MustCompile(`^([^/]*//(?:[^:/?#]*:)?)[^/?#]*@`)
	urlSecret    = regexp.MustCompile(`(?i)([?&][^=&]*pass[^=&]*=)[^&]*`)
	needsNoQuote = regexp.MustCompile(`^[\w@+:,./-]+$`)
)

// shownURL is the server's URL with the word PASSWORD in place of any password.
func (s *servers) shownURL() string {
	url, _ := s.url()
	url = urlLogin.ReplaceAllString(strings.TrimSpace(url), "${1}PASSWORD@")
	return urlSecret.ReplaceAllString(url, "${1}PASSWORD")
}

// nextCommand is a line to paste into a shell. It repeats --url, even if the
// password has to be typed again: without it, the line would reach another server.
func (s *servers) nextCommand(verb, operand string, flags ...string) string {
	words := []string{"lualock", verb}
	if len(s.flagged) > 0 {
		words = append(words, "--url", s.shownURL())
	}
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

package main

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	urlLogin     = regexp.MustCompile(`^([^/]*//(?:[^:/?#]*:)?)[^/?#]*@`)
	needsNoQuote = regexp.MustCompile(`^[\w@+:,./-]+$`)
)

// shownURL is the server's URL with the word PASSWORD in place of any password.
func (s *servers) shownURL() string {
	raw, _ := s.url()
	return hidePassword(raw)
}

func hidePassword(raw string) string {
	shown, query, hasQuery := strings.Cut(strings.TrimSpace(raw), "?")
	if !hasUserAlone(shown, query) {
		shown = urlLogin.ReplaceAllString(shown, "${1}PASSWORD@")
	}
	if !hasQuery {
		return shown
	}
	params := strings.Split(query, "&")
	for i, param := range params {
		key, _, _ := strings.Cut(param, "=")
		if name, _ := url.QueryUnescape(key); strings.Contains(strings.ToLower(name), "pass") {
			params[i] = key + "=PASSWORD"
		}
	}
	return shown + "?" + strings.Join(params, "&")
}

// hasUserAlone reports whether the one word before a URL's @ is a user. It is a password, unless the query has that.
func hasUserAlone(beforeQuery, query string) bool {
	_, login, _ := strings.Cut(urlLogin.FindString(beforeQuery), "//")
	values, _ := url.ParseQuery(query)
	password := values.Get("password")
	user, _ := url.PathUnescape(login)
	return password != "" && !strings.Contains(login, ":") && !strings.Contains(user, password)
}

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

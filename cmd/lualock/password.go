package main

import (
	"net/url"
	"regexp"
	"strings"
)

var urlLogin = regexp.MustCompile(`^([^/]*//(?:[^:/?#]*:)?)[^/?#]*@`)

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

// hasUserAlone reports whether the login in a URL such as redis://app@host is a user name, and so may be shown. A
// single word there is normally a password. It is a user name only if the query gives the password.
func hasUserAlone(beforeQuery, query string) bool {
	_, login, _ := strings.Cut(urlLogin.FindString(beforeQuery), "//")
	values, _ := url.ParseQuery(query)
	password := values.Get("password")
	user, _ := url.PathUnescape(login)
	return password != "" && !strings.Contains(login, ":") && !strings.Contains(user, password)
}

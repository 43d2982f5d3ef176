package main

import (
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/wire"
)

// FuzzShownURL checks that shownURL hides whatever the URL parser treats as a password.
func FuzzShownURL(f *testing.F) {
	const secret = "hunter2"
	f.Add("redis://u:p@", "@h/1")
	f.Add(" REDIS://", ":@a,b")
	f.Add("unix://", "@/run/redis.sock")
	f.Add("redis+sentinel://:p@h/main?db=1&sentinel_password=", "?@&sentinel_username=s")
	f.Add("redis+sentinel://h/main?sentinel_%70assword=", "")
	f.Add("redis://u@h?db=1&password=", "@a?b&pool_size=1")
	f.Fuzz(func(t *testing.T, before, after string) {
		raw := before + secret + after
		e, err := wire.Parse(raw)
		if err != nil || strings.Count(raw, secret) != 1 {
			t.Skip() // only a URL that has reached a server is shown
		}
		shown := (&servers{flagged: []string{raw}}).shownURL()
		passwords := e.Login.Password + " " + e.SentinelLogin.Password
		if strings.Contains(passwords, secret) && strings.Contains(shown, secret) {
			t.Fatalf("%q is shown as %q", raw, shown)
		}
		if again, err := wire.Parse(shown); err != nil || !again.Overlaps(e) || again.DB != e.DB {
			t.Fatalf("%q is shown as %q, which is another server: %v", raw, shown, err)
		}
	})
}

//go:build unix

package main

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	srv := server(t)
	leak(srv, 3, longAgo)
	wantSame(t, "stderr", cli(t, srv.URL(), "audit", "lock:*").expect(t, 1).stderr, "")

	cmd := command(t, srv.URL(), "audit", "lock:*")
	terminal, err := pty.Start(cmd)
	ok(t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // Linux ends it with an error
	_ = cmd.Wait()
	if !strings.HasPrefix(string(screen), "\rkeys matched: 3") || !strings.Contains(string(screen), " \rKeys that match") {
		t.Fatalf("the terminal got %q", screen)
	}
}

package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/lualock/lualock/internal/testing/release"
)

func TestTheCommandsAndFlagsAreTheListedOnes(t *testing.T) {
	flagName := regexp.MustCompile(`(?m)^ +(?:-\w, )?--([\w-]+)`)
	root := newRoot()
	var present []string
	for _, cmd := range append(root.Commands(), root) {
		present = append(present, cmd.CommandPath())
		for _, match := range flagName.FindAllStringSubmatch(cmd.LocalFlags().FlagUsages(), -1) {
			f := cmd.Flag(match[1])
			line := fmt.Sprintf("%s --%s %s, default %q", cmd.CommandPath(), f.Name, f.Value.Type(), f.DefValue)
			if f.Shorthand != "" {
				line += ", or -" + f.Shorthand
			}
			present = append(present, line)
		}
	}
	release.CheckListing(t, "testdata/flags.txt", present)
}

// The file stays as it is: every later lualock must restore it.
func TestAVersion1BackupRestores(t *testing.T) {
	srv := server(t)
	cli(t, srv.URL(), "restore", "--json", "testdata/backup-v1.jsonl").expect(t, exitFailure, "too large").fields(t, "restored", 3, "lost", 1)
	for key, value := range map[string]string{"lock:订单 \x00\r\n": "1500000000123", "\xac\xed\x00": "\xff\xfe", "empty": ""} {
		wantSame(t, key, srv.Do("GET", key), value)
		wantSame(t, "its TTL", srv.Do("PTTL", key), int64(-1))
	}
	wantSame(t, "keys", srv.Do("DBSIZE"), int64(3))
}

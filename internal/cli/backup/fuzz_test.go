package backup

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// FuzzRead reads an arbitrary file, adds one arbitrary change to the changes that it finds, and writes them all to a
// new backup. That backup must read back the same, wherever its last line is cut.
func FuzzRead(f *testing.F) {
	f.Add(released, "lock:订单\n", "\xff\x00", uint8(0))
	f.Add("\ufeff"+released+"\r\n\x00", "", "<\u2028>", uint8(20))
	f.Add(released[:150], "\xac\xed", `"\`, uint8(3))
	f.Fuzz(func(t *testing.T, file, key, value string, cut uint8) {
		got, contents, err := readAll(file)
		if contents.Changes != len(got) || err != nil && !strings.HasPrefix(err.Error(), "line ") {
			t.Fatalf("%d changes, counted as %d, and %v", len(got), contents.Changes, err)
		}
		for _, c := range got {
			// Restore would put back the start of a deleted value as the whole of it.
			if c.ExpiresAt < 0 || c.Length < len(c.Value) || c.ExpiresAt == 0 && c.Length != len(c.Value) {
				t.Fatalf("reap makes no such change: %+v", c)
			}
		}

		want := slices.Concat(got, []Change{{key, value, len(value), 0}})
		head, _, _ := strings.Cut(released, "\n")
		lines := []string{head}
		for _, c := range want {
			line, err := json.Marshal(c.record())
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, string(line))
		}
		if last := &lines[len(want)]; cut > 0 {
			*last, want = (*last)[:int(cut)%len(*last)], got
		}
		if again, _, err := readAll(strings.Join(lines, "\n")); err != nil || !slices.Equal(again, want) {
			t.Fatalf("%q gave %+v, %v; want %+v", lines, again, err, want)
		}
	})
}

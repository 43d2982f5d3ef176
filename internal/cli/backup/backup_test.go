package backup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var changes = []Change{
	{"lock:订单 \x00\r\n", "1500000000123", 13, 0},
	{"\xac\xed\x00", "\xff\xfe", 2, 0},
	{"empty", "", 0, 1800000000000},
	{"large", "start", 5000, 1800000000000},
}

// released is a backup in format version 1, which every later lualock must be able to read.
const released = `{"format":"lualock-backup","version":1,"created":"2026-01-02T03:04:05Z","server":"redis://db","pattern":"l*"}
{"action":"delete","key":"lock:订单 \u0000\r\n","value":"1500000000123"}
{"action":"delete","key":{"base64":"rO0A"},"value":{"base64":"//4="}}
{"action":"expire","key":"empty","value":"","expires_at_ms":1800000000000}
{"action":"expire","key":"large","value_prefix":"start","value_length":5000,"expires_at_ms":1800000000000}
`

func readAll(file string) (got []Change, c Contents, err error) {
	c, err = Read(strings.NewReader(file), func(change Change) error {
		got = append(got, change)
		return nil
	})
	return got, c, err
}

func TestAppendLeavesTheReleasedFormatInTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	w, err := Create(path, Origin{"2026-01-02T03:04:05Z", "redis://db", "l*"})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	if err := w.Append(changes); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); string(got) != released {
		t.Fatalf("wrote:\n%s", got)
	}
}

func TestAFileIsReadAsEditorsSaveIt(t *testing.T) {
	for _, file := range []string{
		released, "\ufeff" + released, strings.ReplaceAll(released, "\n", "\r\n"),
		strings.ReplaceAll(released, "\n", " \n\n"), strings.TrimSpace(released), released + "\x00\x00\x00",
	} {
		if got, c, err := readAll(file); err != nil || c.CutLine != 0 || !slices.Equal(got, changes) {
			t.Errorf("%q: got %v, %+v, %v", file, got, c, err)
		}
	}
}

func TestAFileCutAtAnyByteGivesItsWholeLines(t *testing.T) {
	for size := range len(released) {
		whole := max(0, strings.Count(released[:size+1], "\n")-1)
		if got, _, err := readAll(released[:size]); err != nil || !slices.Equal(got, changes[:whole]) {
			t.Fatalf("cut at %d: got %v, %v", size, got, err)
		}
	}
}

func TestAnyOtherFaultNamesItsLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"version":1`, `"version":2`, "line 1: the format version is 2"},
		{`lualock-backup`, `other`, "line 1: this is not"},
		{`"1500000000123"}`, `"15000`, "line 2: it is unfinished"},
		{`订单`, "\xe9", "line 2: it is not UTF-8"},
		{`"rO0A"`, `"!"`, "line 3:"},
		{`"key":"empty",`, ``, `line 4: "key" is missing`},
		{`"value":"",`, ``, `line 4: want "value"`},
		{`"expire","key":"empty"`, `"delete","key":"empty"`, `line 4: "expire"`},
		{`:5000,`, `:5,`, `line 5: want "value"`},
		{`"expire","key":"large"`, `"drop","key":"large"`, `line 5: "action"`},
	} {
		if _, _, err := readAll(strings.Replace(released, c.old, c.new, 1)); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.new, err, c.want)
		}
	}
}

package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEveryBreakStillApplies(t *testing.T) {
	if err := checkAllApply("../../..", breaks); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyATestThatFailsBecauseOfTheBreakCatchesIt(t *testing.T) {
	const source = "package sample\n\nconst watched, unwatched = 1, 2\n"
	tree := t.TempDir()
	if err := os.CopyFS(tree, fstest.MapFS{
		"go.mod":    {Data: []byte("module sample\n")},
		"sample.go": {Data: []byte(source)},
		"sample_test.go": {Data: []byte(`package sample
			import "testing"
			func TestWatched(t *testing.T) { if watched != 1 { t.Fail() } }
			func TestFailsAnyway(t *testing.T) { t.Fail() }`)},
	}); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ old, broken, pattern, wantErr string }{
		{"1", "3", "TestWatched", ""},
		{"2", "3", "TestWatched", "TestWatched passed"},
		{"1", "}", "TestWatched", "no test failed"},
		{"1", "3", "TestFailsAnyway", "does not pass without a break"},
		{"1", "3", "TestRenamed", "does not pass without a break"},
		{"4", "3", "TestWatched", "no longer applies"},
		{"watched", "seen", "TestWatched", "no longer applies"},
	} {
		err := tryAll(tree, []mutation{{"sample", "sample.go", c.old, c.broken, test{".", c.pattern}}})
		if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%+v: got %v", c, err)
		}
		if after, _ := os.ReadFile(tree + "/sample.go"); string(after) != source {
			t.Fatalf("%+v: the file was not put back", c)
		}
	}
}

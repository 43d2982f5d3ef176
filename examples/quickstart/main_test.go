package main

import (
	"context"
	"strings"
	"testing"
)

func TestQuickstartShowsBothLessons(t *testing.T) {
	var out strings.Builder
	if err := run(context.Background(), &out, ""); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"in-process server", "with the lock:    200", "the lock was lost", "the holder is still B"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	if strings.Contains(out.String(), "without the lock: 200") {
		t.Errorf("no update was lost without the lock:\n%s", &out)
	}
}

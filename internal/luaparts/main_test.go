package main

import "testing"

func TestThePublishedScriptsMatchTheirParts(t *testing.T) {
	stale, err := staleScripts("../../scripts")
	if err != nil {
		t.Fatal(err)
	}
	for path := range stale {
		t.Errorf("%s differs from scripts/parts: edit the part, and run go generate", path)
	}
}

package main

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestThePublishedScriptsAreWhatTheirSourcesGive(t *testing.T) {
	stale, err := staleFiles(os.DirFS("../../.."))
	if err != nil {
		t.Fatal(err)
	}
	for file := range stale {
		t.Errorf("%s is missing, stale or edited by hand: edit %s, and run make generate", file, sourceDir)
	}
}

const (
	exampleHeader = "-- Does a job.\n-- Reply    1\n"
	exampleSource = exampleHeader + `
if ARGV[1] then return 0 end

-- #include shared/low.lua
-- #include shared/high.lua

-- This comment names spare.
return outer('spare', "spare").spare
`
	exampleLow = `-- This comment stands alone.

local INNER = 1

-- Nothing uses this.
local function spare()
  return 2
end
`
	exampleHigh = `-- The script uses this.
local function outer()
  local text = '--'..INNER

  return text
end

local function unused() return spare() end
`
	examplePublished = exampleHeader + `--
-- Code generated from lualock's scripts/src/job.lua by make generate. DO NOT EDIT.
-- Shared functions must come before their use, so the script's own decision starts at line 24.

if ARGV[1] then return 0 end

-- ======== From scripts/src/shared/low.lua ========

-- This comment stands alone.

local INNER = 1

-- ======== From scripts/src/shared/high.lua ========

-- The script uses this.
local function outer()
  local text = '--'..INNER

  return text
end

-- ======== The decision, from scripts/src/job.lua ========

-- This comment names spare.
return outer('spare', "spare").spare
`
)

// exampleRepo is up to date, but for the changes. An empty text deletes a file.
func exampleRepo(changes map[string]string) fstest.MapFS {
	files := map[string]string{
		"scripts/src/job.lua":          exampleSource,
		"scripts/src/shared/low.lua":   exampleLow,
		"scripts/src/shared/high.lua":  exampleHigh,
		"scripts/job.lua":              examplePublished,
		"clients/node/scripts/job.lua": examplePublished,
	}
	maps.Copy(files, changes)
	repo := fstest.MapFS{}
	for file, text := range files {
		if text != "" {
			repo[file] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return repo
}

func TestAScriptCarriesOnlyTheSharedCodeThatItUses(t *testing.T) {
	got, err := expand(exampleRepo(nil), "scripts/src/job.lua")
	if err != nil || got != examplePublished {
		t.Errorf("got error %v and:\n%s\nwant:\n%s", err, got, examplePublished)
	}
}

func TestAFileThatDiffersFromItsSourceIsStale(t *testing.T) {
	const script, copied = "scripts/job.lua", "clients/node/scripts/job.lua"
	for name, c := range map[string]struct {
		changes map[string]string
		want    []string
	}{
		"nothing changed":     {nil, nil},
		"edited script":       {map[string]string{script: examplePublished + "-- edit\n"}, []string{script}},
		"edited copy":         {map[string]string{copied: examplePublished + "-- edit\n"}, []string{copied}},
		"missing script":      {map[string]string{script: ""}, []string{script}},
		"changed source":      {map[string]string{"scripts/src/job.lua": exampleSource + "-- edit\n"}, []string{copied, script}},
		"changed shared code": {map[string]string{"scripts/src/shared/low.lua": "local INNER = 2\n"}, []string{copied, script}},
	} {
		t.Run(name, func(t *testing.T) {
			stale, err := staleFiles(exampleRepo(c.changes))
			if got := slices.Sorted(maps.Keys(stale)); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
		})
	}
}

func TestMistakesInTheTreeAreErrors(t *testing.T) {
	for name, c := range map[string]struct{ file, text, want string }{
		"script with no source": {"scripts/other.lua", "return 1\n", "scripts/other.lua has no source"},
		"copy with no source":   {"clients/node/scripts/other.lua", "return 1\n", "other.lua has no source"},
		"no sources":            {"scripts/src/job.lua", "", "found no sources"},
		"no opening comment":    {"scripts/src/job.lua", "return 1\n", "must open with a comment"},
		"missing shared file":   {"scripts/src/shared/low.lua", "", "shared/low.lua"},
		"needless include":      {"scripts/src/shared/low.lua", "local other = 1\n", "uses nothing from it"},
		"shared statement":      {"scripts/src/shared/low.lua", "return 1\n", "want one local definition"},
		"joined definitions":    {"scripts/src/shared/low.lua", "local INNER = 1\nlocal b = 2\n", "want one local definition"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := staleFiles(exampleRepo(map[string]string{c.file: c.text}))
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}

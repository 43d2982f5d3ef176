package main

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/text"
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

// The other tests use the constants, so they would not notice a new number.
func TestTheExitCodesAreTheReleasedOnes(t *testing.T) {
	wantSame(t, "findings, usage, unavailable, failure and lost",
		[...]int{exitFindings, exitUsage, exitUnavailable, exitFailure, exitLost}, [...]int{1, 64, 69, 70, 75})
}

func TestTheJSONFieldsAreTheListedOnes(t *testing.T) {
	var present []string
	for path, report := range map[string]any{
		"status ": statusReport{}, "revoke ": revokeReport{}, "audit ": auditReport{}, "restore ": restoreReport{},
		"list ": listReport{}, "list ." + locksField: []lockReport{},
		"reap ": reapReport{}, "reap ." + keysField: []audit.Chosen{},
	} {
		present = append(present, jsonFields(path, reflect.TypeOf(report))...)
	}
	for _, kind := range audit.Kinds {
		present = append(present, "audit .findings has "+string(kind))
	}
	release.CheckListing(t, "testdata/json.txt", present)
}

// jsonFields has a line for each value that encoding/json would print, with its path and its type.
func jsonFields(path string, of reflect.Type) (lines []string) {
	switch {
	case of == reflect.TypeFor[text.Bytes]() || of == reflect.TypeFor[time.Time]():
		return []string{path + " " + strings.ToLower(of.Name())}
	case of.Kind() == reflect.Pointer:
		return jsonFields(path, of.Elem())
	case of.Kind() == reflect.Slice:
		return jsonFields(path+"[]", of.Elem())
	case of.Kind() == reflect.Map:
		return jsonFields(path+".*", of.Elem())
	case of.Kind() != reflect.Struct:
		return []string{path + " " + strings.TrimSuffix(of.Kind().String(), "64")}
	}
	for i := range of.NumField() {
		field := of.Field(i)
		// A question mark stands for a field that may be left out.
		name := strings.Replace(cmp.Or(field.Tag.Get("json"), field.Name), ",omitempty", "?", 1)
		if field.Anonymous {
			lines = append(lines, jsonFields(path, field.Type)...)
		} else if field.IsExported() && name != "-" {
			lines = append(lines, jsonFields(path+"."+name, field.Type)...)
		}
	}
	return lines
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

package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

const (
	sourceDir = "scripts/src"
	directive = "-- #include "
)

// expand returns the published text of a source: its opening comment, a notice
// that it is generated, and its code with the shared definitions filled in.
func expand(repo fs.FS, source string) (string, error) {
	text, err := fs.ReadFile(repo, source)
	if err != nil {
		return "", err
	}
	header, body, _ := strings.Cut(string(text), "\n\n")
	if !isComment(header) || !strings.Contains(header, "\n-- Reply") {
		return "", errors.New("it must open with a comment that lists its KEYS, ARGV and Reply, and then an empty line")
	}
	header += fmt.Sprintf("\n--\n-- Code generated from lualock's %s by make generate. DO NOT EDIT.\n", source)

	// A Lua local can only be used below its definition. So one pass from the bottom
	// up knows, at each definition, whether anything needs it.
	var above, decision string
	used := names{}
	for _, line := range slices.Backward(strings.SplitAfter(body, "\n")) {
		file, isInclude := strings.CutPrefix(line, directive)
		switch {
		case isInclude:
			code, err := include(repo, path.Join(sourceDir, strings.TrimSpace(file)), used)
			if err != nil {
				return "", err
			}
			above = code + above
		case above == "":
			used.add(line)
			decision = line + decision
		default:
			used.add(line)
			above = line + above
		}
	}
	if above == "" {
		return header + "\n" + decision, nil
	}

	const pointer = "-- Shared functions must come before their use, so the script's own decision starts at line %d.\n\n"
	start := strings.Count(header+pointer+above, "\n") + 1
	return header + fmt.Sprintf(pointer, start) + above + heading("The decision, from "+source) + decision, nil
}

// include returns the definitions in a shared file whose names are in used, along
// with the comments that stand alone. It adds the names that they use in turn.
func include(repo fs.FS, file string, used names) (string, error) {
	text, err := fs.ReadFile(repo, file)
	if err != nil {
		return "", err
	}
	var kept string
	needed := false
	for _, block := range slices.Backward(blocks(string(text))) {
		if !isComment(block) {
			defined := definition.FindAllStringSubmatch(block, -1)
			if len(defined) != 1 {
				return "", fmt.Errorf("%s: want one local definition between empty lines, but found:\n%s", file, block)
			}
			if !used[defined[0][1]] {
				continue
			}
			used.add(block)
			needed = true
		}
		kept = block + "\n\n" + kept
	}
	if !needed {
		return "", fmt.Errorf("it includes %s, but uses nothing from it below that line", file)
	}
	return heading("From "+file) + "\n" + kept, nil
}

func heading(title string) string {
	return "-- ======== " + title + " ========\n"
}

// blocks splits Lua code at its empty lines, except those inside a function, which
// are known by the indented line that follows them.
func blocks(code string) []string {
	var all []string
	for _, paragraph := range strings.Split(strings.TrimSpace(code), "\n\n") {
		if strings.HasPrefix(paragraph, " ") {
			all[len(all)-1] += "\n\n" + paragraph
		} else {
			all = append(all, paragraph)
		}
	}
	return all
}

func isComment(block string) bool { return onlyComments.MatchString(block) }

var (
	onlyComments = regexp.MustCompile(`^--.*(\n--.*)*$`)
	definition   = regexp.MustCompile(`(?m)^local (?:function )?(\w+)`)

	// luaToken captures a name. It also matches comments, strings, the .. operator,
	// fields and methods, so that the words in those are not taken for names.
	luaToken = regexp.MustCompile(`--.*|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\.\.|[.:]\w+|(\w+)`)
)

// names is a set of Lua names.
type names map[string]bool

// add adds the names that the code mentions. It does not know Lua's scopes, so a
// variable that is named like a shared definition pulls that definition in. luacheck
// then reports the definition as unused.
func (n names) add(code string) {
	for _, match := range luaToken.FindAllStringSubmatch(code, -1) {
		if name := match[1]; name != "" {
			n[name] = true
		}
	}
}

// Command mutate shows that the tests notice when safety code is broken.
//
// It applies each break in breaks.go to a tree, runs the test that must catch it, and
// puts the file back. It fails if a test passes under its break, if a test does not pass
// without it, or if a break no longer applies. Run it with make mutate, which gives it a copy.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A mutation is one named break: in file, the text old becomes broken.
type mutation struct {
	name        string
	file        string
	old, broken string
	caughtBy    test
}

// A test is a package's directory, and a pattern for go test -run.
type test struct{ dir, pattern string }

func main() {
	tree := flag.String("tree", "", "the copy of the project to break")
	only := flag.String("only", "", "apply only the breaks whose names contain this text")
	flag.Parse()
	chosen := slices.DeleteFunc(slices.Clone(breaks), func(m mutation) bool { return !strings.Contains(m.name, *only) })
	if err := tryAll(*tree, chosen); err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
	fmt.Printf("all %d breaks were caught\n", len(chosen))
}

func tryAll(tree string, mutations []mutation) error {
	if tree == "" || len(mutations) == 0 {
		return errors.New("need a -tree, and at least one break whose name matches -only")
	}
	if err := checkAllApply(tree, mutations); err != nil {
		return err
	}
	var missed []error
	passes := map[test]bool{}
	for _, m := range mutations {
		// A test that fails anyway would seem to catch every break.
		if !passes[m.caughtBy] {
			if output, err := m.caughtBy.run(tree, "-v"); err != nil || !strings.Contains(output, "--- PASS") {
				return fmt.Errorf("%s does not pass without a break:\n%s", m.caughtBy.pattern, output)
			}
			passes[m.caughtBy] = true
		}
		if evidence, err := m.try(tree); err != nil {
			fmt.Printf("MISSED  %s\n", m.name)
			missed = append(missed, fmt.Errorf("%s: %w", m.name, err))
		} else {
			fmt.Printf("caught  %s\n          %.250s\n", m.name, evidence)
		}
	}
	return errors.Join(missed...)
}

func checkAllApply(tree string, mutations []mutation) error {
	var stale []error
	for _, m := range mutations {
		source, err := os.ReadFile(filepath.Join(tree, m.file))
		if n := strings.Count(string(source), m.old); err == nil && n != 1 {
			err = fmt.Errorf("%s has %q %d times, and not once", m.file, m.old, n)
		}
		if err != nil {
			stale = append(stale, fmt.Errorf("the break %q no longer applies: %w", m.name, err))
		}
	}
	return errors.Join(stale...)
}

// try runs the test under the break, and returns how it failed.
func (m mutation) try(tree string) (evidence string, err error) {
	source, err := os.ReadFile(filepath.Join(tree, m.file))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, write(tree, m.file, string(source))) }()
	if err := write(tree, m.file, strings.Replace(string(source), m.old, m.broken, 1)); err != nil {
		return "", err
	}
	output, err := m.caughtBy.run(tree)
	if err == nil {
		return "", fmt.Errorf("%s passed", m.caughtBy.pattern)
	}
	// go test also fails if the break does not compile or the run hangs, which shows nothing.
	if evidence = failure.FindString(output); evidence == "" {
		return "", fmt.Errorf("no test failed, and go test said:\n%s", output)
	}
	return evidence + " " + message.FindString(output), nil
}

var (
	failure = regexp.MustCompile(`(?m)^--- FAIL: \S+`)
	message = regexp.MustCompile(`\w+\.go:\d+: .*`)
)

// builders are the commands that make what the tests run, by the kind of source. Go builds for itself.
var builders = map[string][]string{".lua": {"go", "generate", "./scripts"}, ".java": {"tools/java.sh", "install"}}

// write replaces a file, and whatever is built from it.
func write(tree, file, content string) error {
	builder := builders[filepath.Ext(file)]
	if err := os.WriteFile(filepath.Join(tree, file), []byte(content), 0o644); err != nil || builder == nil {
		return err
	}
	if output, err := runIn(tree, builder[0], builder[1:]...); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(builder, " "), err, output)
	}
	return nil
}

func (t test) run(tree string, flags ...string) (output string, err error) {
	args := []string{"test", "-count=1", "-failfast", "-parallel=8", "-timeout=5m", "-run", t.pattern}
	return runIn(filepath.Join(tree, t.dir), "go", append(args, flags...)...)
}

func runIn(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	return string(output), err
}

//go:build unix

package fencesql

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/lualock/lualock/internal/testing/harness"
)

// go test's cache does not notice a change to a file outside the module. After
// an edit of the page, run the tests with -count=1, as make test-go does.
const pagePath = "../../docs/fences.md"

// A recipe is the SQL of the page.
type recipe struct {
	addColumn, write, read, createRow string
}

func printedRecipe(t *testing.T) recipe {
	t.Helper()
	Equal(t, "the number of SQL blocks on the page", strings.Count(readFile(t, pagePath), "```sql"), 4)
	return recipe{
		addColumn: printedBlock(t, "The column", "sql"),
		write:     printedBlock(t, "The write", "sql"),
		read:      printedBlock(t, "The read", "sql"),
		createRow: printedBlock(t, "A row that does not exist yet", "sql"),
	}
}

// printedBlock returns the code block under a heading of the page.
func printedBlock(t *testing.T, heading, language string) string {
	t.Helper()
	_, section, _ := strings.Cut(readFile(t, pagePath), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	match := regexp.MustCompile("(?s)```" + language + "\n(.+?)```").FindStringSubmatch(section)
	if match == nil {
		t.Fatalf("%s has no %s block under the heading %q", pagePath, language, heading)
	}
	return match[1]
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	OK(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestThePagePrintsTheGoCodeThatIsTested(t *testing.T) {
	_, afterImports, _ := strings.Cut(readFile(t, "store.go"), "\n)\n\n")
	if printedBlock(t, "In Go", "go") != afterImports {
		t.Fatalf("the Go block of %s differs from what follows the imports in store.go", pagePath)
	}
}

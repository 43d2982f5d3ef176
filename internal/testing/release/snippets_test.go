package release

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	goBlock   = regexp.MustCompile("(?ms)^[ \t]*```go[ \t]*\n(.*?)^[ \t]*```")
	qualifier = regexp.MustCompile(`\b([a-z]\w*)\.[A-Z]`)
)

const wholeProgram = "package main\n"

// freeNames are what a block may use without declaring it.
const freeNames = `package snippet
import ("context"; "github.com/gomodule/redigo/redis"; "github.com/lualock/lualock")
var (ctx context.Context; client *lualock.Client; pool *redis.Pool; sendInvoice func(context.Context) error)`

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, page := range slices.Concat(glob(t, "*.md"), glob(t, "docs/*.md"), glob(t, "examples/README.md"), glob(t, "clients/*/README.md")) {
		pages[page] = readPage(t, page)
	}
	return pages
}

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestEveryGoBlockOfTheManualCompiles(t *testing.T) {
	const module = "github.com/lualock/lualock"
	c, blocks := newCompiler(t, ".", module, module+"/lualocktest", "github.com/gomodule/redigo/redis"), 0
	// In a block that uses lualockgoredis, the name redis means go-redis.
	withGoRedis := newCompiler(t, "lualockgoredis", module, module+"/lualockgoredis")
	withGoRedis.paths["redis"] = "github.com/redis/go-redis/v9"
	for page, text := range manual(t) {
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			blocks++
			c, block := c, text[at[2]:at[3]]
			if strings.HasPrefix(block, wholeProgram) && filepath.Base(page) == "guide.md" {
				continue // guide_test.go builds and runs it
			}
			if strings.Contains(block, "lualockgoredis.") {
				c = withGoRedis
			}
			if err := c.check(page, 1+strings.Count(text[:at[2]], "\n"), block); err != nil {
				t.Error(err)
			}
		}
	}
	if blocks == 0 {
		t.Fatal("found no Go block")
	}
	for _, wrong := range []string{"client.Lock(ctx)", "_, _ = lualock.Open(1)", "func f() { missing() }", "if {"} {
		if c.check("wrong.md", 1, wrong) == nil {
			t.Errorf("%q compiled", wrong)
		}
	}
}

type compiler struct {
	files    *token.FileSet
	importer types.Importer
	paths    map[string]string // of the packages that a block may use, by name
}

// newCompiler lets a block use the standard library and the given packages, as the module in dir has them.
func newCompiler(t *testing.T, dir string, packages ...string) compiler {
	list, err := goList(dir, append(packages, "std")...)
	if err != nil {
		t.Fatal(err)
	}
	c := compiler{files: token.NewFileSet(), paths: map[string]string{}}
	for _, pkg := range strings.Fields(list) {
		name := path.Base(pkg)
		hidden := strings.Contains(pkg, "internal") || strings.HasPrefix(pkg, "vendor/")
		// The shorter path wins a name, so rand is math/rand.
		if known := c.paths[name]; !hidden && (known == "" || len(pkg) < len(known)) {
			c.paths[name] = pkg
		}
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(pkg string) (io.ReadCloser, error) {
		compiled, err := goList(dir, "-export", "-f", "{{.Export}}", pkg)
		if err != nil {
			return nil, err
		}
		return os.Open(compiled)
	})
	return c
}

func goList(dir string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = filepath.Join(root, dir), &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w: %s", cmd, err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}

// check takes a block as declarations or else as the body of a function that
// returns an error. Being an excerpt, it may leave a variable unused.
func (c compiler) check(page string, line int, block string) error {
	head := "package snippet\n"
	for _, match := range qualifier.FindAllStringSubmatch(block, -1) {
		pkg := c.paths[match[1]]
		if quoted := `"` + pkg + `"`; pkg != "" && !strings.Contains(head+block, quoted) {
			head += "import " + quoted + "\n"
		}
	}
	block = fmt.Sprintf("\n//line %s:%d\n%s\n", page, line, block)
	file, err := parser.ParseFile(c.files, "", head+block, 0)
	if err != nil {
		file, err = parser.ParseFile(c.files, "", head+"func _() error {"+block+"return nil }", 0)
	}
	free, freeErr := parser.ParseFile(c.files, "", freeNames, 0)
	if err := errors.Join(err, freeErr); err != nil {
		return err
	}
	var faults []error
	config := types.Config{Importer: c.importer, GoVersion: "go1.23", Error: func(err error) {
		if !strings.Contains(err.Error(), "and not used") {
			faults = append(faults, err)
		}
	}}
	_, _ = config.Check("snippet", c.files, []*ast.File{free, file}, nil) // faults has every error
	return errors.Join(faults...)
}

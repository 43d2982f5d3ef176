package release

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// tools/set-version.sh writes all of these.
func TestEveryPackageHasTheOneVersion(t *testing.T) {
	const (
		npm    = `"name": "lualock",\s+"version": "(.*?)"`
		maven  = `<artifactId>lualock[\w-]*</artifactId>\s+<version>([^$]*?)<`
		module = `github.com/lualock/lualock\S* v(\S+)`
	)
	want := strings.TrimSpace(readPage(t, filepath.Join(root, "VERSION")))
	for files, pattern := range map[string]string{
		"cmd/lualock/main.go":           `const version = "v(.*?)"`,
		"clients/python/pyproject.toml": `\nversion = "(.*?)"`,
		"clients/node/package*.json":    npm,
		"*/java/pom.xml":                maven,
		"clients/java/*/pom.xml":        maven,
		"README.md":                     maven,
		"docs/java.md":                  "`lualock[\\w-]*:(\\d.*?)`",
		"lualock*/go.mod":               module,
	} {
		for _, file := range glob(t, files) {
			matches := regexp.MustCompile(pattern).FindAllStringSubmatch(readPage(t, file), -1)
			if len(matches) == 0 {
				t.Errorf("found no version in %s", file)
			}
			for _, match := range matches {
				if match[1] != want {
					t.Errorf("%s has the version %s, and VERSION has %s: use make set-version", file, match[1], want)
				}
			}
		}
	}
}

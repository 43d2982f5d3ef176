package release

import (
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A package of the library may import the standard library and what is listed here.
// docs/architecture.md says why.
func TestImportsRunFromTheRootThroughTheStoreToTheWire(t *testing.T) {
	const redigo, uuid = "github.com/gomodule/redigo/redis", "github.com/google/uuid"
	for dir, allowed := range map[string][]string{
		".":                        {redigo, uuid, "protocol", "protocol/legacy", "quorum", "clock", "fifo", "logs", "schedule", "trace"},
		"internal/quorum":          {"protocol", "wire"},
		"internal/protocol":        {redigo, uuid, "clock", "wire"},
		"internal/protocol/legacy": {},
		"internal/wire":            {redigo, "fifo"},
		"internal/fifo":            {},
		"internal/logs":            {"fifo"},
		"internal/schedule":        {"clock"},
		"internal/clock":           {},
		"internal/trace":           {},
	} {
		pkg, err := build.ImportDir(filepath.Join(root, dir), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			isStandard := !strings.Contains(path, ".")
			if !isStandard && !slices.Contains(allowed, strings.TrimPrefix(path, "github.com/lualock/lualock/internal/")) {
				t.Errorf("%s must not import %s", dir, path)
			}
		}
	}
}

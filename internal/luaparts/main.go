// Luaparts copies the files in scripts/parts into the scripts, between the lines
// that name them. A published script must stand alone, and this keeps one source
// for what several of them share. Run it with go generate.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
)

func main() {
	stale, err := staleScripts("scripts")
	if err != nil {
		log.Fatal(err)
	}
	for path, text := range stale {
		if err := os.WriteFile(path, text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

var region = regexp.MustCompile(`(?ms)^-- begin (parts/\w+\.lua)\n.*?^-- end parts/\w+\.lua\n`)

// staleScripts returns the right text of each script that differs from its parts.
func staleScripts(dir string) (map[string][]byte, error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.lua"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("no scripts in %s", dir)
	}
	stale := map[string][]byte{}
	for _, path := range paths {
		old, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var fresh []byte
		copied := 0
		for _, match := range region.FindAllSubmatchIndex(old, -1) {
			name := string(old[match[2]:match[3]])
			part, err := os.ReadFile(filepath.Join(dir, name))
			if err != nil {
				return nil, err
			}
			fresh = fmt.Appendf(fresh, "%s-- begin %s\n%s-- end %[2]s\n", old[copied:match[0]], name, part)
			copied = match[1]
		}
		if fresh = append(fresh, old[copied:]...); string(fresh) != string(old) {
			stale[path] = fresh
		}
	}
	return stale, nil
}

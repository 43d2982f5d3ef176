// Generate writes the published Lua scripts from their sources in scripts/src, and
// refreshes the copies that the clients in other languages ship. It runs in the
// scripts directory, where go generate starts it. scripts/src/README.md describes
// the sources.
package main

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"path"
)

// publishedDirs hold only generated scripts. The first gets every script. The
// others belong to packages that ship some of them, and keep the ones they have.
var publishedDirs = []string{"scripts", "clients/node/scripts", "clients/python/src/lualock/scripts"}

func main() {
	log.SetFlags(0)
	const root = ".."
	stale, err := staleFiles(os.DirFS(root))
	if err != nil {
		log.Fatal(err)
	}
	for file, text := range stale {
		if err := os.WriteFile(path.Join(root, file), []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// staleFiles returns the right text of each published file that is missing or
// differs from it, by its path in the repository. A published file that has no
// source is an error.
func staleFiles(repo fs.FS) (map[string]string, error) {
	scripts, err := expandAll(repo)
	if err != nil {
		return nil, err
	}
	wanted := map[string]string{}
	for name, text := range scripts {
		wanted[path.Join(publishedDirs[0], name)] = text
	}
	for _, dir := range publishedDirs {
		files, err := fs.Glob(repo, dir+"/*.lua")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			text, ok := scripts[path.Base(file)]
			if !ok {
				return nil, fmt.Errorf("%s has no source in %s: write one, or delete the file", file, sourceDir)
			}
			wanted[file] = text
		}
	}

	stale := map[string]string{}
	for file, text := range wanted {
		if present, err := fs.ReadFile(repo, file); err != nil || string(present) != text {
			stale[file] = text
		}
	}
	return stale, nil
}

// expandAll returns the published text of every source, by its file name.
func expandAll(repo fs.FS) (map[string]string, error) {
	sources, err := fs.Glob(repo, sourceDir+"/*.lua")
	if err != nil {
		return nil, err
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("found no sources in %s: run make generate at the top of the repository", sourceDir)
	}
	scripts := map[string]string{}
	for _, source := range sources {
		text, err := expand(repo, source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		scripts[path.Base(source)] = text
	}
	return scripts, nil
}

//go:build unix

package clients_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/worker"
)

func openJar(t *testing.T, module string) *zip.ReadCloser {
	t.Helper()
	needJava(t)
	jar, err := zip.OpenReader(worker.JavaJar(module))
	must(t, err)
	t.Cleanup(func() { must(t, jar.Close()) })
	return jar
}

func TestJavaJarCarriesThePublishedScripts(t *testing.T) {
	t.Parallel()
	jar := openJar(t, javaClient)
	originals := map[string]string{"META-INF/LICENSE": "LICENSE"}
	for _, verb := range []string{"acquire", "extend", "inspect", "release", "resume"} {
		originals["io/github/lualock/scripts/"+verb+".lua"] = "scripts/" + verb + ".lua"
	}
	for entry, original := range originals {
		packed, err := fs.ReadFile(jar, entry)
		if err != nil || !bytes.Equal(packed, read(t, "..", original)) {
			t.Errorf("the jar's %s differs from %s: %v", entry, original, err)
		}
	}
}

// publicAPI lists each public type outside the package internal, with its members.
func publicAPI(t *testing.T, module string) string {
	args := []string{"-protected", "-classpath", worker.JavaJar(module)}
	for _, file := range openJar(t, module).File {
		if class, isClass := strings.CutSuffix(file.Name, ".class"); isClass && !strings.Contains(class, "/internal/") {
			args = append(args, class)
		}
	}
	types := regexp.MustCompile(`(?ms)^public .*?^}\n`).FindAllString(run(t, exec.Command("javap", args...)), -1)
	slices.Sort(types)
	return strings.Join(types, "")
}

func TestJavaAPIIsTheListedOne(t *testing.T) {
	t.Parallel()
	got := publicAPI(t, javaClient) + publicAPI(t, javaStarter)
	if strings.Contains(got, ".internal.") {
		t.Error("the public API names an internal type")
	}
	if got != string(read(t, "java", "api.txt")) {
		const draft = "java/lualock/target/api.txt"
		must(t, os.WriteFile(draft, []byte(got), 0o600))
		t.Errorf("the API differs from clients/java/api.txt. If it has only gained lines, copy clients/%s over that.", draft)
	}
}

func withoutIndentation(code []byte) []byte {
	return regexp.MustCompile(`(?m)^ +`).ReplaceAll(code, nil)
}

func TestJavaSnippetsOfTheManualAreRunByTests(t *testing.T) {
	t.Parallel()
	tested := withoutIndentation(append(
		read(t, "java", javaClient, "src/test/java/io/github/lualock/ManualTest.java"),
		read(t, "java", javaStarter, "src/test/java/com/example/ManualTest.java")...))
	pages, err := filepath.Glob("../docs/*.md")
	must(t, err)
	snippets := 0
	for _, page := range append(pages, "../README.md") {
		for _, block := range regexp.MustCompile("(?ms)^```java\n(.*?)^```").FindAllSubmatch(read(t, page), -1) {
			if snippets++; !bytes.Contains(tested, withoutIndentation(block[1])) {
				t.Errorf("no ManualTest has this snippet of %s:\n%s", page, block[1])
			}
		}
	}
	if snippets == 0 {
		t.Error("found no snippet")
	}
}

package worker

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// jarVersion is the project's, which the jars have in their names.
var jarVersion = sync.OnceValue(func() string {
	text, err := os.ReadFile(inTree("VERSION"))
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(text))
})

// Java returns the driver for "lettuce" or "jedis", in its "oldest" or "newest" version.
func Java(library, version string) Driver {
	other := map[string]string{"lettuce": "jedis", "jedis": "lettuce"}[library]
	with := func(flag string) Driver {
		return Driver{
			Name: library + "-" + version,
			// The JVM would write its own warnings among the worker's answers.
			Args:  JavaCommand("lualock", version, []string{other}, "-Xlog:disable", flag, "io.github.lualock.internal.Worker", library),
			Needs: JavaBuilt(),
		}
	}
	archive := javaTarget("lualock", library+"-"+version+".jsa")
	d := with("-XX:SharedArchiveFile=" + archive)
	d.prepare = func(t testing.TB) { archiveClasses(t, archive, with) }
	return d
}

var archiving sync.Mutex

// archiveClasses runs a worker once, and has the JVM save the classes that it loaded. Later workers then start
// in under half the time, which counts for hundreds of scenarios and on the busy machine of a fault run.
func archiveClasses(t testing.TB, archive string, with func(flag string) Driver) {
	archiving.Lock()
	defer archiving.Unlock()
	if _, err := os.Stat(archive); err == nil {
		return
	}
	// Another package's tests may be starting workers, and must not find half a file.
	draft := fmt.Sprint(archive, os.Getpid())
	process, err := Start(with("-XX:ArchiveClassesAtExit=" + draft).Command())
	harness.OK(t, err)
	process.Send(Command{Op: "open", Target: Target{Kind: "server", Addresses: []string{redistest.Get(t).Addr}}}).Wait()
	answer := process.Send(Command{Op: "acquire", Terms: Terms{Name: "job"}}).Wait()
	harness.OK(t, process.Stop(3*harness.Patience))
	harness.Equal(t, "the first worker's outcome", answer.Outcome, Done)
	harness.OK(t, os.Rename(draft, archive))
}

func javaTarget(module, file string) string {
	return inTree(filepath.Join("clients/java", module, "target", file))
}

// JavaBuilt is a file that exists once tools/java.sh has built the jars and the tests.
func JavaBuilt() string { return javaTarget("lualock", "recipe") }

// JavaJar is where the build puts a module's jar.
func JavaJar(module string) string { return javaTarget(module, module+"-"+jarVersion()+".jar") }

// JavaTests is where the build puts the jar of a module's tests.
func JavaTests(module string) string { return javaTarget(module, module+"-"+jarVersion()+"-tests.jar") }

// JavaCommand returns the command line for a short program. Its class path has a module's jar, its tests and
// the "oldest" or "newest" libraries. It lacks those whose file names start with one of the prefixes in without.
func JavaCommand(module, version string, without []string, args ...string) []string {
	libraries, _ := os.ReadFile(javaTarget(module, version+".classpath")) // JavaBuilt tells whether it is there
	paths := slices.DeleteFunc(filepath.SplitList(string(libraries)), func(path string) bool {
		return slices.ContainsFunc(without, func(prefix string) bool { return strings.HasPrefix(filepath.Base(path), prefix) })
	})
	ours := slices.Compact([]string{JavaTests(module), JavaJar(module), JavaJar("lualock")})
	classPath := strings.Join(append(ours, paths...), string(filepath.ListSeparator))
	// The optimizing compiler would take most of a short program's time.
	return append([]string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", classPath}, args...)
}

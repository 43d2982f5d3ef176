package worker

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// JavaVersion is that of the jars, as clients/java/pom.xml has it.
const JavaVersion = "0.1.0"

// Java returns the driver for "lettuce" or "jedis", in its "oldest" or "newest" version.
func Java(library, version string) Driver {
	other := map[string]string{"lettuce": "jedis", "jedis": "lettuce"}[library]
	return Driver{
		Name:  library + "-" + version,
		Args:  JavaCommand("lualock", version, []string{other}, "io.github.lualock.internal.Worker", library),
		Needs: JavaBuilt(),
	}
}

// JavaBuilt is a file that exists once tools/java.sh has built the jars and the tests.
func JavaBuilt() string { return inTree("clients/java/lualock/target/recipe") }

// JavaJar is where the build puts a module's jar.
func JavaJar(module string) string {
	return inTree("clients/java/" + module + "/target/" + module + "-" + JavaVersion + ".jar")
}

// JavaClassPath has a module's jar, its tests and the "oldest" or "newest" libraries. It leaves out the
// libraries whose file names start with one of the prefixes, as for a user who does not have them.
func JavaClassPath(module, version string, without []string) string {
	target := filepath.Dir(JavaJar(module))
	libraries, _ := os.ReadFile(filepath.Join(target, version+".classpath")) // JavaBuilt tells whether it is there
	paths := slices.DeleteFunc(filepath.SplitList(string(libraries)), func(path string) bool {
		return slices.ContainsFunc(without, func(prefix string) bool { return strings.HasPrefix(filepath.Base(path), prefix) })
	})
	ours := slices.Compact([]string{filepath.Join(target, "test-classes"), JavaJar(module), JavaJar("lualock")})
	return strings.Join(append(ours, paths...), string(filepath.ListSeparator))
}

// JavaCommand returns the command line for a short program on that class path.
func JavaCommand(module, version string, without []string, args ...string) []string {
	// The tests start hundreds of these, and the optimizing compiler would take most of their time.
	return append([]string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-cp", JavaClassPath(module, version, without)}, args...)
}

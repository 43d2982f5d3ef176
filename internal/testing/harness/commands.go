package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// Scripts maps each published script's verb to its source, as read from disk. A verb is the file's name
// without .lua, such as "acquire".
var Scripts = sync.OnceValue(func() map[string]string {
	sources := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(ModuleRoot(), "scripts", "*.lua"))
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			panic(err)
		}
		sources[strings.TrimSuffix(filepath.Base(path), ".lua")] = string(source)
	}
	return sources
})

// ModuleRoot returns the nearest directory with a go.mod, at or above the one in which the test runs.
func ModuleRoot() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("the test does not run inside the module")
}

var verbs = sync.OnceValue(func() map[string]string {
	verbs := map[string]string{}
	for verb, source := range Scripts() {
		verbs[source], verbs[redis.NewScript(0, source).Hash()] = verb, verb
	}
	return verbs
})

// mergedSource returns the source of the script for a merged command with this verb, or "" if such calls are never merged.
func mergedSource(verb string) string {
	switch verb {
	case "extend":
		return protocol.MergedExtend(Scripts()[verb])
	case "release":
		return protocol.MergedRelease(Scripts()[verb])
	default:
		return ""
	}
}

// LoadScripts gives the server every script, so that no command has to be sent again with its source.
func LoadScripts(s *redistest.Server) {
	for verb, source := range Scripts() {
		s.Do("SCRIPT", "LOAD", source)
		if mergedSource(verb) != "" {
			s.Do("SCRIPT", "LOAD", mergedSource(verb))
		}
	}
}

// mergedScripts maps the source and the hash of each merged script to the hash of the script that it runs.
var mergedScripts = sync.OnceValue(func() map[string]string {
	hashes := map[string]string{}
	for verb, source := range Scripts() {
		if many, single := mergedSource(verb), redis.NewScript(0, source).Hash(); many != "" {
			hashes[many], hashes[redis.NewScript(0, many).Hash()] = single, single
		}
	}
	return hashes
})

// Calls splits a merged command into the single commands that it stands for. It returns any other command as it is.
func Calls(cmd []string) (calls [][]string) {
	if !strings.HasPrefix(cmd[0], "EVAL") || mergedScripts()[cmd[1]] == "" {
		return [][]string{cmd}
	}
	keyCount, _ := strconv.Atoi(cmd[2])
	n, _ := strconv.Atoi(cmd[3+keyCount])
	keys, args := cmd[3:3+keyCount], cmd[4+keyCount:]
	for i := range n {
		own := func(all []string) []string { return all[i*len(all)/n : (i+1)*len(all)/n] }
		calls = append(calls, slices.Concat([]string{"EVALSHA", mergedScripts()[cmd[1]], strconv.Itoa(keyCount / n)}, own(keys), own(args)))
	}
	return calls
}

// Verb returns the verb of the published script that cmd runs. For a command that is not a script, it returns the command's name.
func Verb(cmd []string) string {
	if strings.HasPrefix(cmd[0], "EVAL") {
		return verbs()[cmp.Or(mergedScripts()[cmd[1]], cmd[1])]
	}
	return cmd[0]
}

// Count returns how many calls with the given verb the proxy has forwarded, merged or not.
func Count(p *redistest.Proxy, want string) (n int) {
	for _, cmd := range p.Commands() {
		if Verb(cmd) == want {
			n += len(Calls(cmd))
		}
	}
	return n
}

// Once applies a fault to the next command with the given verb.
func Once(p *redistest.Proxy, want string, fault redistest.Action) {
	var done atomic.Bool
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == want && !done.Swap(true) {
			return fault
		}
		return redistest.Forward
	})
}

// HoldBack stops the next command with the given verb until proceed is called.
func HoldBack(t *testing.T, p *redistest.Proxy, want string) (arrived <-chan struct{}, proceed func()) {
	seen, gate := make(chan struct{}), make(chan struct{})
	var done atomic.Bool
	p.OnCommand(func(cmd []string) redistest.Action {
		if Verb(cmd) == want && !done.Swap(true) {
			close(seen)
			<-gate
		}
		return redistest.Forward
	})
	proceed = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(proceed)
	return seen, proceed
}

// Ran reports whether the server has run a command since its statistics were reset.
func Ran(s *redistest.Server, command string) bool {
	return strings.Contains(s.Do("INFO", "commandstats").(string), "cmdstat_"+command+":")
}

package scripts_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/protocol"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// latin1 is a string of the conformance file, in which a character is a byte.
type latin1 string

func (l *latin1) UnmarshalText(text []byte) error {
	*l = latin1(bytesOf(string(text)))
	return nil
}

func bytesOf(characters string) string {
	var raw []byte
	for _, r := range characters {
		raw = append(raw, byte(r))
	}
	return string(raw)
}

type conformanceStep struct {
	Script              string
	Keys, Args, Command []latin1
	Reply               any
	Error               string
}

type conformanceFile struct {
	Companions []struct{ Name, Queue, Fence latin1 }
	Cases      []struct {
		Name  string
		Steps []conformanceStep
		Keys  []struct {
			Key        latin1
			Type       string
			TTL, Value any
		}
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func readConformance(t *testing.T, dir string) (file conformanceFile) {
	if err := json.Unmarshal([]byte(readText(t, dir+"conformance.json")), &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	return file
}

func conforms(got, want any) bool {
	number, isNumber := got.(int64)
	switch want := want.(type) {
	case float64:
		return isNumber && float64(number) == want
	case string:
		return got == bytesOf(want)
	case map[string]any:
		bounds := want["between"].([]any)
		return isNumber && bounds[0].(float64) <= float64(number) && float64(number) <= bounds[1].(float64)
	case []any:
		list, isList := got.([]any)
		return isList && slices.EqualFunc(list, want, conforms)
	default:
		return got == nil
	}
}

func (step conformanceStep) run(t *testing.T, s *redistest.Server, scripts version) (any, error) {
	var args []any
	for _, word := range slices.Concat(step.Command, step.Keys, step.Args) {
		args = append(args, string(word))
	}
	if step.Script == "" {
		return s.Try(string(step.Command[0]), args[1:]...)
	}
	return s.Try("EVAL", append([]any{readText(t, scripts()+step.Script+".lua"), len(step.Keys)}, args...)...)
}

func TestConformanceCases(t *testing.T) {
	t.Parallel()
	runCases(t, readConformance(t, current), current)
}

// runCases takes each step's script from the next of the directories.
func runCases(t *testing.T, file conformanceFile, dirs ...string) {
	s := redistest.Get(t)
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			s.Do("FLUSHALL")
			scripts := inTurn(dirs...)
			for i, step := range c.Steps {
				reply, err := step.run(t, s, scripts)
				if step.Error == "" && (err != nil || !conforms(reply, step.Reply)) ||
					step.Error != "" && (err == nil || !strings.Contains(err.Error(), step.Error)) {
					t.Fatalf("step %d, %+v, got %#v, %v", i+1, step, reply, err)
				}
			}
			if got := s.Keys(); len(got) != len(c.Keys) {
				t.Fatalf("the keys are %q, want %+v", got, c.Keys)
			}
			for _, want := range c.Keys {
				key := string(want.Key)
				if s.Do("TYPE", key) != want.Type || !conforms(s.Do("PTTL", key), want.TTL) ||
					want.Value != nil && !conforms(s.Do("GET", key), want.Value) {
					t.Errorf("%q is not %+v", key, want)
				}
			}
		})
	}
}

func TestConformanceOfCompanionKeys(t *testing.T) {
	checkCompanions(t, readConformance(t, current))
}

func checkCompanions(t *testing.T, file conformanceFile) {
	for _, want := range file.Companions {
		if name := string(want.Name); protocol.QueueKey(name) != string(want.Queue) || protocol.FenceKey(name) != string(want.Fence) {
			t.Errorf("%q has the companions %q and %q", name, protocol.QueueKey(name), protocol.FenceKey(name))
		}
	}
}

func TestTheProtocolPagesLinesWorkAsTyped(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("redis-cli"); err != nil && os.Getenv("LUALOCK_TEST_REQUIRE") == "" {
		t.Skip("redis-cli is not installed")
	}
	s := redistest.Get(t)
	lines := regexp.MustCompile(`(?m)^\$ (redis-cli .*)\n(.*\n)`).FindAllStringSubmatch(readText(t, "../docs/protocol.md"), -1)
	if len(lines) != 3 {
		t.Fatalf("the page has %d redis-cli lines", len(lines))
	}
	for i, line := range lines {
		// The function aims the line at this test's server.
		cmd := exec.Command("bash", "-c", `redis-cli() { command redis-cli -u "$0" "$@"; }; `+line[1], s.URL())
		cmd.Dir = ".."
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != line[2] {
			t.Fatalf("%s printed %q, %v", line[1], out, err)
		}
		if held := len(s.Keys()) == 1; held != (i < 2) {
			t.Fatalf("after %s the keys are %q", line[1], s.Keys())
		}
	}
}

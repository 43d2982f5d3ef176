package metrics_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// rulesPage is the page of the manual that has the alert rules.
const rulesPage = "../../docs/metrics.md"

var rulesBlock = regexp.MustCompile("(?ms)^```yaml\n(groups:\n.*?)^```")

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	ok(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func rules(t *testing.T) string {
	t.Helper()
	blocks := rulesBlock.FindAllStringSubmatch(readPage(t, rulesPage), -1)
	if len(blocks) != 1 {
		t.Fatalf("%s has %d blocks of rules, want 1", rulesPage, len(blocks))
	}
	return blocks[0][1]
}

// promtool runs the program in a directory that has the manual's rules as rules.yml, and the other files.
func promtool(t *testing.T, files map[string]string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("promtool"); err != nil {
		if os.Getenv("LUALOCK_TEST_REQUIRE") == "1" {
			t.Fatalf("%v: tools/test.sh go gets it", err)
		}
		t.Skip(err)
	}
	cmd := exec.Command("promtool", args...)
	cmd.Dir = t.TempDir()
	ok(t, os.WriteFile(filepath.Join(cmd.Dir, "rules.yml"), []byte(rules(t)), 0o600))
	for name, text := range files {
		ok(t, os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o600))
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
}

type object = map[string]any

// A history is what Prometheus has scraped, once a minute from minute 0, and what must follow from it.
type history struct {
	scrapes []scrape
	checks  []object
}

// until repeats a scrape up to that minute, where the next one takes over. A nil scrape is one that failed.
func (h *history) until(minute int, s scrape) {
	for len(h.scrapes) < minute {
		h.scrapes = append(h.scrapes, s)
	}
}

// expect checks that at that minute the query finds one sample for each set of labels, with the value 1.
func (h *history) expect(minute int, query string, labels ...string) {
	samples := []object{}
	for _, set := range labels {
		samples = append(samples, object{"labels": set, "value": 1})
	}
	h.checks = append(h.checks, object{"expr": query, "eval_time": fmt.Sprint(minute, "m"), "exp_samples": samples})
}

// fires checks that at each minute from first to last these alerts fire, once each, and no others.
func (h *history) fires(first, last int, alerts ...string) {
	var labels []string
	for _, alert := range alerts {
		labels = append(labels, fmt.Sprintf("{alertname=%q}", alert))
	}
	for minute := first; minute <= last; minute++ {
		h.expect(minute, `count by (alertname) (ALERTS{alertstate="firing"})`, labels...)
	}
}

func (h *history) quiet(first, last int) { h.fires(first, last) }

// series turns the scrapes into promtool's input.
func (h *history) series() (input []object) {
	names := map[string]bool{}
	for _, s := range h.scrapes {
		for name := range s {
			names[name] = true
		}
	}
	for name := range names {
		var values []string
		wasThere := false
		for _, s := range h.scrapes {
			value, isThere := s[name]
			switch {
			case isThere:
			case wasThere:
				value = "stale" // as Prometheus marks a series at the first scrape that lacks it
			default:
				value = "_"
			}
			values, wasThere = append(values, value), isThere
		}
		input = append(input, object{"series": name, "values": strings.Join(values, " ")})
	}
	return input
}

// check has promtool play the history. JSON is also YAML.
func (h *history) check(t *testing.T) {
	t.Helper()
	test, err := json.Marshal(object{
		"rule_files": []string{"rules.yml"}, "evaluation_interval": "1m",
		"tests": []object{{"interval": "1m", "input_series": h.series(), "promql_expr_test": h.checks}},
	})
	ok(t, err)
	promtool(t, map[string]string{"test.yml": string(test)}, "test", "rules", "test.yml")
}

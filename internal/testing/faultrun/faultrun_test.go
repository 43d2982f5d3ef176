//go:build unix

package faultrun

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	text := os.Getenv(ordersEnv)
	if text == "" {
		os.Exit(redistest.Main(m))
	}
	if err := beWorker(text); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

type configuration struct {
	name       string
	start      func(*testing.T) *deployment
	replicated bool
}

var configurations = []configuration{
	{"one", startOneServer, false},
	{"sentinel", startSentinel, false},
	{"sentinel+replicas", startSentinel, true},
	{"cluster", startCluster, false},
	{"cluster+replicas", startCluster, true},
	{"quorum", startQuorum, false},
}

// A soak is a series of runs on fresh servers, each with the next seed. That
// bounds what the proxies record, and a failure is repeated in one run.
const (
	longestRun  = 3 * time.Minute
	shortestRun = time.Minute
	windingDown = 10 * time.Second
)

// LUALOCK_TEST_SEED chooses the schedule. LUALOCK_TEST_SOAK is how long to go
// on, with all configurations side by side.
func TestEachConfigurationKeepsItsPromisesUnderFaults(t *testing.T) {
	t.Parallel()
	first, err := strconv.ParseUint(cmp.Or(os.Getenv("LUALOCK_TEST_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal("the seed must be a whole number:", err)
	}
	soak, err := time.ParseDuration(cmp.Or(os.Getenv("LUALOCK_TEST_SOAK"), "0"))
	if err != nil {
		t.Fatal("the soak must be a duration such as 15m:", err)
	}

	began, columns := time.Now(), make([]counts, len(configurations))
	t.Cleanup(func() {
		summary := fmt.Sprintf("fault run with seed %d, %v\n%s", first, time.Since(began).Round(time.Second), table(columns))
		t.Log(summary)
		if path := os.Getenv("LUALOCK_TEST_REPORT"); path != "" && soak > 0 {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
			must(t, err)
			defer file.Close()
			_, err = file.WriteString(summary)
			must(t, err)
		}
	})
	for i, c := range configurations {
		columns[i] = counts{}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			end := time.Now().Add(soak)
			for seed := first; seed == first || time.Until(end) > shortestRun; seed++ {
				faultsEnd := time.Now().Add(min(longestRun, time.Until(end)) - windingDown)
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { c.run(t, seed, faultsEnd, columns[i]) })
				if t.Failed() {
					return
				}
			}
		})
	}
}

func (c configuration) run(t *testing.T, seed uint64, faultsEnd time.Time, total counts) {
	d, o := c.start(t), orders{Seed: seed}
	if c.replicated {
		o.Replicas = d.allReplicas
	}
	r := startRun(t, d, o)
	defer total.add(r.counts)
	defer r.judge() // also if the servers fail to settle

	r.applyFaults(seed, faultsEnd)
	r.awaitProgress()
	for _, w := range r.workers {
		report(t, w.stop())
	}
	r.awaitNoKeys()
}

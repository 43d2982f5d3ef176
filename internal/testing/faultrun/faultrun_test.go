//go:build unix

package faultrun

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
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
// bounds the history that is kept in memory, and a failure is repeated in one run.
const (
	longestRun  = 5 * time.Minute
	windingDown = 10 * time.Second

	// A soak that lasts for fullSoak must check leastSoakHolds.
	fullSoak       = 30 * time.Minute
	leastSoakHolds = 1_000_000
)

func TestEachConfigurationKeepsItsPromisesUnderFaults(t *testing.T) {
	runSideBySide(t, configurations, false)
}

// The other languages' clients offer no replica acknowledgement and no quorum.
func TestMixedClientsKeepTheirPromisesUnderFaults(t *testing.T) {
	for _, driver := range slices.Concat(guestsOf...) {
		driver.Require(t)
	}
	runSideBySide(t, slices.DeleteFunc(slices.Clone(configurations), func(c configuration) bool { return c.replicated || c.name == "quorum" }), true)
}

// LUALOCK_TEST_SEED chooses the schedule. LUALOCK_TEST_SOAK is how long to go on.
func runSideBySide(t *testing.T, configurations []configuration, mixed bool) {
	t.Parallel()
	first, err := strconv.ParseUint(cmp.Or(os.Getenv("LUALOCK_TEST_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatal("the seed must be a whole number:", err)
	}
	soak, err := time.ParseDuration(cmp.Or(os.Getenv("LUALOCK_TEST_SOAK"), "0"))
	if err != nil {
		t.Fatal("the soak must be a duration such as 30m:", err)
	}

	began, columns := time.Now(), make([]counts, len(configurations))
	t.Cleanup(func() {
		summary := fmt.Sprintf("fault run with seed %d, %v\n%s", first, time.Since(began).Round(time.Second), table(configurations, columns))
		if soak > 0 {
			fmt.Print(summary) // go test hides the log of a test that passes
		} else {
			t.Log(summary)
		}
		for _, lack := range soakShortfall(sum(columns), soak) {
			t.Error("the soak did too little:", lack)
		}
	})
	for i, c := range configurations {
		columns[i] = counts{}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			runs := max(1, int64((soak+longestRun-1)/longestRun))
			for n := range runs {
				seed, faultsEnd := first+uint64(n), began.Add(time.Duration(int64(soak)/runs*(n+1))-windingDown)
				o := orders{Seed: seed, Soak: soak > 0, Mixed: mixed}
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { c.run(t, o, faultsEnd, columns[i]) })
				if soak > 0 {
					fmt.Printf("%v: %s has checked %d holds; failed: %v\n", time.Since(began).Round(time.Second), c.name, columns[i][holdsRow], t.Failed())
				}
				if t.Failed() {
					return
				}
			}
		})
	}
}

// soakShortfall lists what a soak of that length lacks. The short run has a length of 0.
func soakShortfall(total counts, soak time.Duration) (lacking []string) {
	holds := total[holdsRow]
	if soak >= fullSoak && holds < leastSoakHolds {
		lacking = append(lacking, fmt.Sprintf("%d holds of %d", holds, leastSoakHolds))
	}
	// Workers take locks fastest between faults. So the share of holds that meet a fault is lower than the
	// share of time with a fault.
	for row, tooFew := range map[string]int{contendedRow: holds / 2, metAnyRow: holds / 3} {
		if soak > 0 && total[row] <= tooFew {
			lacking = append(lacking, fmt.Sprintf("%s: only %d of %d holds", strings.TrimSpace(row), total[row], holds))
		}
	}
	return lacking
}

func (c configuration) run(t *testing.T, o orders, faultsEnd time.Time, total counts) {
	d := c.start(t)
	if c.replicated {
		o.Replicas = d.allReplicas
	}
	r := startRun(t, d, o)
	defer total.add(r.counts)
	defer r.judge() // also if the servers fail to settle

	r.applyFaults(o.Seed, faultsEnd)
	if t.Failed() {
		return
	}
	r.awaitProgress()
	for _, w := range r.workers {
		report(t, w.stop())
	}
	r.awaitNoKeys()
}

//go:build unix

package scenarios

import (
	"os"
	"testing"

	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/worker"
)

func TestMain(m *testing.M) {
	harness.Roles["worker"] = beGoWorker
	harness.Main(m)
}

// A scenario has a name that says what must hold.
type scenario struct {
	name string
	play func(*scene)
}

// chapters follow the sections of docs/protocol.md.
var chapters = map[string][]scenario{
	"lock":     lockScenarios,
	"rule1":    leaseScenarios,
	"rule2":    renewalScenarios,
	"rule3":    lossScenarios,
	"rule4":    repeatScenarios,
	"rule5":    givingUpScenarios,
	"rule6":    afterReleaseScenarios,
	"rule7":    releaseScenarios,
	"waiting":  waitingScenarios,
	"denied":   deniedScenarios,
	"terms":    termsScenarios,
	"topology": topologyScenarios,
}

// The name of each test decides which target of the Makefile runs it.

func TestGo(t *testing.T) { playAll(t, goDriver(t)) }

func TestPython(t *testing.T) {
	playAll(t, worker.Python("threads", "newest"), worker.Python("asyncio", "newest"),
		worker.Python("threads", "oldest"), worker.Python("asyncio", "oldest"))
}

func TestNode(t *testing.T) {
	playAll(t, worker.Node("redis"), worker.Node("ioredis"), worker.Node("redis-oldest"), worker.Node("ioredis-oldest"))
}

func TestJava(t *testing.T) {
	playAll(t, worker.Java("lettuce", "newest"), worker.Java("jedis", "newest"), worker.Java("lettuce", "oldest"), worker.Java("jedis", "oldest"))
}

// anything is a value for Driver.Lacks. It lets a worker from outside the project lack any feature.
const anything = "anything"

func TestWorker(t *testing.T) {
	command := os.Getenv("LUALOCK_TEST_WORKER")
	if command == "" {
		t.Skip("LUALOCK_TEST_WORKER names no worker")
	}
	// With exec, the signals that pause or kill a worker reach it and not the shell.
	playAll(t, worker.Driver{Name: "yours", Args: []string{"sh", "-c", "exec " + command}, Lacks: []string{anything}})
}

func playAll(t *testing.T, drivers ...worker.Driver) {
	t.Parallel()
	for _, driver := range drivers {
		t.Run(driver.Name, func(t *testing.T) {
			t.Parallel()
			driver.Require(t)
			for chapter, scenarios := range chapters {
				for _, s := range scenarios {
					t.Run(chapter+":"+s.name, func(t *testing.T) {
						t.Parallel()
						s.play(&scene{T: t, driver: driver})
					})
				}
			}
		})
	}
}

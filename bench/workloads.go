//go:build linux

package main

import "time"

// The metrics.
const (
	cyclesPerSecond = "cycles/s"
	allocations     = "allocations a cycle"
	serverCPU       = "server CPU a cycle, µs"
	turnsPerSecond  = "acquisitions/s"
	p99Wait         = "p99 wait, ms"
	fairness        = "Jain fairness"
	commandsPerTurn = "commands an acquisition"
	p50HandOff      = "p50, µs"
	bytesPerLock    = "bytes a lock"
	goroutines      = "goroutines"
	lost            = "locks lost"
	clientCPU       = "client CPU a lock, µs"
)

func higherIsBetter(metric string) bool {
	return metric == cyclesPerSecond || metric == turnsPerSecond || metric == fairness
}

type workload struct {
	name       string
	run        func(trial) (figures, error)
	metrics    []string // the first is charted
	contenders []string
	rounds     int
	slowLink   bool
}

// With no contention, the retry settings make no difference.
var (
	uncontended = []string{ours, bare, "redsync", "redislock", "redislock pipelined", "redislock full-duplex", "rueidislock", "rueidislock 20 µs"}
	contended   = []string{
		ours, "redsync", "redsync 1 ms", "redislock", "redislock 1 ms", "redislock pipelined", "redislock full-duplex",
		"rueidislock", "rueidislock 20 µs",
	}

	cycleMetrics = []string{cyclesPerSecond, allocations, serverCPU}
	hotMetrics   = []string{turnsPerSecond, p99Wait, fairness, commandsPerTurn}
	keepMetrics  = []string{bytesPerLock, goroutines, lost, clientCPU}
)

var workloads = []workload{
	{"solo", cycles(1), cycleMetrics, uncontended, 11, false},
	{"wide 64", cycles(64), cycleMetrics, uncontended, 11, false},
	{"wide 256", cycles(256), cycleMetrics, uncontended, 11, false},
	{"hot", hot, hotMetrics, contended, 5, false},
	{"hand-off", handOff, []string{p50HandOff}, contended, 7, false},
	{"wide 64, 1 ms link", cycles(64), cycleMetrics[:1], uncontended, 5, true},
	{"hot, 1 ms link", hot, hotMetrics[:2], contended, 3, true},
	{"keep 100,000, TTL 8 s", keep(100_000, 8*time.Second), keepMetrics, []string{ours, "redislock pipelined", "rueidislock"}, 1, false},
	{"keep 100,000, TTL 30 s", keep(100_000, 30*time.Second), keepMetrics, []string{ours}, 1, false},
	{"keep 1,000,000, TTL 30 s", keep(1_000_000, 30*time.Second), keepMetrics, []string{ours}, 1, false},
}

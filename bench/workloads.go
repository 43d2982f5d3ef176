//go:build linux

package main

import (
	"time"

	"github.com/lualock/lualock"
)

// The metrics.
const (
	cyclesPerSecond = "cycles/s"
	allocations     = "allocations a cycle"
	serverCPU       = "server CPU a cycle, µs"
	cycleCPU        = "client CPU a cycle, µs"
	serverReads     = "server reads a cycle"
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
	variant
}

// variant is how a workload reaches the server, and what it asks for.
type variant struct {
	slowLink, tls bool
	// lualock is given the dial function that the peers have, through WithDialer or WithDialOptions.
	customDialer, dialOptions bool

	try   bool             // a single try, in place of a call that may wait
	terms []lualock.Option // for lualock alone; a peer takes its one kind of lock
}

// With no contention, the retry settings make no difference.
var (
	uncontended = []string{
		ours, bare, "redsync", "redislock", "redislock pipelined", "redislock full-duplex", "redislock 20 µs",
		"rueidislock", "rueidislock 20 µs",
	}
	// To save time, the other variants of a workload run only against the peers that could be the best in it.
	leadHandOff = []string{ours, "redislock 1 ms", "rueidislock"}
	leadSolo    = []string{ours, "redsync", "redislock"}
	leadWide    = []string{ours, "redislock pipelined", "redislock full-duplex", "redislock 20 µs", "rueidislock 20 µs"}
	contended   = []string{
		ours, "redsync", "redsync 1 ms", "redislock", "redislock 1 ms", "redislock pipelined", "redislock full-duplex",
		"rueidislock", "rueidislock 20 µs",
	}

	fenced = variant{terms: []lualock.Option{lualock.WithFence()}}
	shared = variant{terms: []lualock.Option{lualock.WithShared()}}

	cycleMetrics = []string{cyclesPerSecond, allocations, cycleCPU, serverCPU, serverReads}
	hotMetrics   = []string{turnsPerSecond, p99Wait, fairness, commandsPerTurn}
	keepMetrics  = []string{bytesPerLock, goroutines, lost, clientCPU}
)

var workloads = []workload{
	{"solo, Acquire", cycles(1), cycleMetrics, uncontended, 11, variant{}},
	{"solo, Acquire, TLS", cycles(1), cycleMetrics[:1], uncontended, 11, variant{tls: true}},
	{"solo, TryAcquire", cycles(1), cycleMetrics[:1], leadSolo, 11, variant{try: true}},
	{"solo, TryAcquire, TLS", cycles(1), cycleMetrics[:1], leadSolo, 11, variant{try: true, tls: true}},
	{"solo, custom dialer", cycles(1), cycleMetrics[:1], leadSolo, 11, variant{customDialer: true}},
	{"solo, dial options", cycles(1), cycleMetrics[:1], leadSolo, 11, variant{dialOptions: true}},
	{"solo, fenced", cycles(1), cycleMetrics[:1], leadSolo, 11, fenced},
	{"solo, shared", cycles(1), cycleMetrics[:1], leadSolo, 11, shared},
	{"wide 64, Acquire", cycles(64), cycleMetrics, uncontended, 11, variant{}},
	{"wide 64, Acquire, TLS", cycles(64), cycleMetrics[:1], uncontended, 11, variant{tls: true}},
	{"wide 64, TryAcquire", cycles(64), cycleMetrics[:1], leadWide, 11, variant{try: true}},
	{"wide 64, TryAcquire, TLS", cycles(64), cycleMetrics, leadWide, 11, variant{try: true, tls: true}},
	{"wide 64, fenced", cycles(64), cycleMetrics[:1], leadWide, 11, fenced},
	{"wide 64, shared", cycles(64), cycleMetrics[:1], leadWide, 11, shared},
	{"wide 64, 1 ms link", cycles(64), cycleMetrics[:1], leadWide, 11, variant{slowLink: true}},
	{"wide 256, Acquire", cycles(256), cycleMetrics[:1], leadWide, 11, variant{}},
	{"hot", hot, hotMetrics, contended, 11, variant{}},
	{"hot, 1 ms link", hot, hotMetrics[:2], contended, 3, variant{slowLink: true}},
	{"hand-off", handOff, []string{p50HandOff}, contended, 11, variant{}},
	{"hand-off, custom dialer", handOff, []string{p50HandOff}, leadHandOff, 11, variant{customDialer: true}},
	{"hand-off, dial options", handOff, []string{p50HandOff}, leadHandOff, 11, variant{dialOptions: true}},
	{"keep 100,000, TTL 8 s", keep(100_000, 8*time.Second), keepMetrics, []string{ours, "redislock pipelined", "rueidislock"}, 1, variant{}},
	{"keep 1,000,000, TTL 30 s", keep(1_000_000, 30*time.Second), keepMetrics, []string{ours}, 1, variant{}},
}

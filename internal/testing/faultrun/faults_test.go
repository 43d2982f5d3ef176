//go:build unix

package faultrun

import (
	"math/rand/v2"
	"time"
)

// harm is what a fault can do to writes that a server has confirmed.
type harm int

const (
	losesNothing    harm = iota
	losesLongLeases      // it loses the leases that are longer than longTTL
	losesUnreplicated
	losesAnything
)

// A fault's apply returns once it has undone what it did.
type fault struct {
	kind  string
	harm  harm
	apply func(*run, *rand.Rand)

	prepare func(*run) // if set, it runs before any fault of the step, and so may change what client faults read

	ofClient  bool // it may run beside a server's fault, off the test's goroutine
	alone     bool // it breaks the workers' links itself, so no client fault may run beside it
	failsOver bool // it changes the master on purpose, although its harm says that nothing is lost
	movesKeys bool
	ambush    bool // it must land during a call, and the run counts how often it did
	heavy     bool // it takes CPU from every configuration, so it is applied only in every third round
	lengthy   bool // it is applied once in each run of a soak

	strandsReplicas bool // it would stop all grants for long where the workers wait for all replicas, and is left out there
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// linger sleeps for a random time, which may be shorter or longer than shortTTL.
func linger(random *rand.Rand) { time.Sleep(between(random, shortTTL/4, shortTTL*3/2)) }

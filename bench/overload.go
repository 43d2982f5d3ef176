//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const (
	farRoundTrip = 400 * time.Millisecond

	// saturation is the number of callers at which a client reaches its limit. A client keeps at most 2,048 new
	// acquires in flight to a server, and a caller spends the other half of each cycle on its release.
	saturation = 4096

	// overloadWarmUp is longer than the command timeout, so a backlog has reached its full length.
	overloadWarmUp = 4 * time.Second
)

// The metrics that only the overload trials have.
const (
	refusedShare   = "share of acquires refused"
	keysLeft       = "keys left"
	holdsPerSecond = "holds/s"
)

// An overloadTrial puts one lualock client under one load, on servers of its own.
type overloadTrial struct {
	setting string
	series  string // trials of the same series are compared with each other
	callers int
	load    func(client *lualock.Client, callers int) (figures, error)

	servers   int
	roundTrip time.Duration           // the delay that a slow link adds, or 0
	fault     func(*redistest.Server) // is applied to the last server before the client starts
}

// The series.
const (
	ownNames      = "own names"
	farWaiters    = "far waiters"
	nearWaiters   = "near waiters"
	quorumWaiters = "quorum waiters"
)

func (o overloadTrial) name() string {
	return fmt.Sprintf("%s: %s", o.setting, whole(float64(o.callers)))
}

func overloadTrials() (trials []overloadTrial) {
	for _, callers := range []int{saturation / 2, saturation, 2 * saturation, 5 * saturation, 10 * saturation} {
		trials = append(trials, overloadTrial{"Own names, 400 ms link", ownNames, callers, cycleOwnNames, 1, farRoundTrip, nil})
	}
	// The far lock changes hands only once in a round trip, so it is watched for longer.
	far, near := takeTurns(20*farRoundTrip), takeTurns(4*time.Second)
	return append(trials, []overloadTrial{
		{"One server, 400 ms link", farWaiters, 32, far, 1, farRoundTrip, nil},
		{"One server, 400 ms link", farWaiters, 12_000, far, 1, farRoundTrip, nil},
		{"One server, loopback", nearWaiters, 32, near, 1, 0, nil},
		{"One server, loopback", nearWaiters, 100_000, near, 1, 0, nil},
		{"Quorum of three, healthy", quorumWaiters, 200, near, 3, 0, nil},
		{"Quorum of three, one dead", quorumWaiters, 200, near, 3, 0, (*redistest.Server).Kill},
		// The kernel accepts connections and bytes for a frozen server, and nothing ever comes back.
		{"Quorum of three, one blackholed", quorumWaiters, 200, near, 3, 0, (*redistest.Server).Pause},
	}...)
}

// runOverload runs each wanted trial once, and prints the tables.
func runOverload(wanted *regexp.Regexp) error {
	var results []overloadResult
	for _, o := range overloadTrials() {
		if !wanted.MatchString(o.name()) {
			continue
		}
		log.Print(o.name())
		f, err := o.run()
		if err != nil {
			return fmt.Errorf("%s: %w", o.name(), err)
		}
		results = append(results, overloadResult{o, f})
	}
	printOverload(os.Stdout, results)
	return nil
}

// run starts the servers, and runs the client in a child process. The slow links stay in this process, where the
// client's many goroutines cannot delay them.
func (o overloadTrial) run() (figures, error) {
	var last *redistest.Server
	args := []string{"overload-trial", o.name()}
	for range o.servers {
		server, err := redistest.Launch(redistest.Options{})
		if err != nil {
			return nil, err
		}
		defer server.Close()
		addr := server.Addr
		if o.roundTrip > 0 {
			if addr, err = slowLink(addr, o.roundTrip/2); err != nil {
				return nil, err
			}
		}
		last, args = server, append(args, "redis://"+addr)
	}
	if o.fault != nil {
		o.fault(last)
	}
	f, err := runChild(args...)
	if err == nil && o.series == ownNames {
		time.Sleep(o.roundTrip) // the client's last commands may still be on the link
		f[keysLeft] = float64(last.Do("DBSIZE").(int64))
	}
	return f, err
}

// runOverloadTrial is the child: overload-trial NAME URL...
func runOverloadTrial() error {
	trials := overloadTrials()
	o := trials[slices.IndexFunc(trials, func(o overloadTrial) bool { return o.name() == flag.Arg(1) })]
	client, err := openQuietly(flag.Args()[2:])
	if err != nil {
		return err
	}
	stopProfile, err := startProfile()
	if err != nil {
		return err
	}
	defer stopProfile()
	f, err := o.load(client, o.callers)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(f)
}

func openQuietly(urls []string) (*lualock.Client, error) {
	quiet := lualock.WithLogger(slog.New(slog.DiscardHandler))
	if len(urls) > 1 {
		return lualock.OpenQuorum(urls, quiet)
	}
	return lualock.Open(urls[0], quiet)
}

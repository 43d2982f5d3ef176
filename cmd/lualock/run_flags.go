package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
)

const (
	defaultRunTTL   = 30 * time.Second
	maxDefaultGrace = 10 * time.Second
)

var errNoDashes = errors.New("put -- between the lock's name and the command, as in: lualock run NAME -- COMMAND")

// runFlags are the flags of run.
type runFlags struct {
	given func(flag string) bool

	nonblock, shared, fence, releaseOnFailure bool
	wait, ttl, minHold, maxHold, grace        time.Duration
	busyCode, semaphore, minReplicas          int
	label                                     string
}

func newRunFlags(cmd *cobra.Command) *runFlags {
	flags := cmd.Flags()
	f := &runFlags{given: flags.Changed, ttl: defaultRunTTL}
	flags.SortFlags = false
	flags.BoolVarP(&f.nonblock, "nonblock", "n", false, "fail at once if the lock is busy")
	durationVar(cmd, &f.wait, "wait", "w", "fail if the lock is still busy after this long")
	flags.IntVarP(&f.busyCode, "conflict-exit-code", "E", 1, "the exit code when the lock is busy")
	flags.BoolVarP(&f.shared, "shared", "s", false, "take a shared hold (a read lock)")
	flags.IntVar(&f.semaphore, "semaphore", 0, "share the lock among at most `N` holders")
	durationVar(cmd, &f.ttl, "ttl", "", "how long the lock outlives a holder that dies")
	durationVar(cmd, &f.minHold, "min-hold", "", "keep the lock taken this long, even if the command ends sooner")
	flags.BoolVar(&f.releaseOnFailure, "release-on-failure", false, "give the minimum hold back if the command fails, so that a retry can run")
	durationVar(cmd, &f.maxHold, "max-hold", "", "stop the command so that it is dead by this long after the grant")
	durationVar(cmd, &f.grace, "grace", "", "the time from TERM to KILL (default a fifth of the TTL, at most 10s)")
	flags.BoolVar(&f.fence, "fence", false, "give the command a rising number in LUALOCK_FENCE")
	flags.IntVar(&f.minReplicas, "min-replicas", 0, "count the lock as held only while `N` replicas have it")
	flags.StringVar(&f.label, "label", "", "shown to whoever finds the lock busy (default host:pid)")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.Flags().NArg() > 1 { // the flag was probably meant for the command
			return fmt.Errorf("%w: %w", err, errNoDashes)
		}
		return err
	})
	return f
}

// splitRunArgs splits the arguments into the lock's name and the command. dash is the number of arguments before the
// first --, or -1 if there is none.
func splitRunArgs(args []string, dash int) (name string, command []string, err error) {
	switch {
	case dash == 0 && len(args) > 2 && args[1] == "--": // for a name that starts with a dash
		return args[0], args[2:], nil
	case dash == 0, len(args) == 0:
		return "", nil, usagef("the lock's name is missing: want lualock run NAME -- COMMAND")
	case dash > 1:
		return "", nil, usagef("want one name before --, got %d: %q", dash, args[:dash])
	case len(args) == 1:
		return "", nil, usagef("the command is missing: want lualock run NAME -- COMMAND")
	case dash < 0:
		return "", nil, &exitError{exitUsage, errNoDashes}
	}
	return args[0], args[1:], nil
}

// options turns the flags into the library's options. The library checks their values, so this function does not.
func (f *runFlags) options() ([]lualock.Option, error) {
	if f.nonblock && f.wait > 0 {
		return nil, usagef("--nonblock and --wait do not go together")
	}
	if f.busyCode < 0 || f.busyCode > 255 {
		return nil, usagef("--conflict-exit-code must be from 0 to 255, not %d", f.busyCode)
	}
	label := f.label
	if !f.given("label") {
		host, _ := os.Hostname() // if this fails, the pid alone is still a useful label
		label = fmt.Sprintf("%s:%d", host, os.Getpid())
	}
	opts := []lualock.Option{
		lualock.WithTTL(f.ttl), lualock.WithMinHold(f.minHold), lualock.WithMinReplicas(f.minReplicas), lualock.WithLabel(label),
	}
	if limit, limited := f.maxWait(); limited {
		opts = append(opts, lualock.WithMaxWait(limit))
	}
	if f.given("max-hold") {
		opts = append(opts, lualock.WithMaxHold(f.maxHold))
	}
	if f.given("semaphore") {
		opts = append(opts, lualock.WithSemaphore(f.semaphore))
	} else if f.shared {
		opts = append(opts, lualock.WithShared())
	}
	if f.fence {
		opts = append(opts, lualock.WithFence())
	}
	return opts, nil
}

func (f *runFlags) maxWait() (limit time.Duration, limited bool) {
	return f.wait, f.nonblock || f.given("wait")
}

// stopTimes returns the time between TERM and KILL, and the safety margin that leaves room for it. The margin is
// longer than the grace by a tenth of the lease. That gives KILL time to take effect, and also allows for clock drift.
func (f *runFlags) stopTimes() (grace, margin time.Duration, err error) {
	lease, source := f.ttl, "--ttl"
	if f.given("max-hold") && f.maxHold < lease {
		lease, source = f.maxHold, "--max-hold"
	}
	grace = min(lease/5, maxDefaultGrace)
	if f.given("grace") {
		grace = f.grace
	}
	if limit := lease/2 - lease/10; grace >= limit {
		return 0, 0, usagef("--grace %v does not fit a lease of %v: keep it under %v, or raise %s", grace, lease, limit, source)
	}
	return grace, grace + lease/10, nil
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/child"
	"github.com/lualock/lualock/internal/trace"
)

func newRun(s *servers) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] NAME -- COMMAND...",
		Short: "Run a command while holding a lock",
		Long: `Wait for a lock, run a command while holding it, and release it.

No shell interprets the command. It gets LUALOCK_NAME, LUALOCK_TOKEN and, with
--fence, LUALOCK_FENCE. Signals are passed on. If the lock is lost, the
command's process group gets TERM and, after the grace, KILL.

A wait is silent, unless standard error is a terminal or the lock has no expiry.

The exit code is the command's own, or: 1 the lock is busy, 75 it was lost or
reached --max-hold, 126 the command cannot be run, 127 it was not found,
128+n signal n ended the command or the wait.`,
		Example: `  lualock run migrate -- ./migrate up
  lualock run -n -E 0 --min-hold 5m --release-on-failure nightly-report -- ./report.sh
  lualock run --wait 1m --semaphore 3 encoders -- ffmpeg -i in.mov out.mp4`,
	}
	flags := newRunFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, command, err := splitRunArgs(args, cmd.ArgsLenAtDash())
		if err != nil {
			return err
		}
		client, err := s.open()
		if err != nil {
			return err
		}
		defer client.Close() // Close waits until our place in the queue, if any, has been withdrawn
		j := job{servers: s, client: client, flags: flags, name: name, command: command, signals: child.Catch()}
		if err := j.plan(); err != nil {
			return err
		}
		lock, err := j.acquire()
		if err != nil {
			return err
		}
		return j.runUnder(lock)
	}
	return cmd
}

// job is one command to run under one lock. The main goroutine owns it.
type job struct {
	servers *servers
	client  *lualock.Client
	flags   *runFlags
	name    string
	command []string
	signals <-chan os.Signal

	opts  []lualock.Option
	grace time.Duration
}

// plan works out the options of the hold and the grace time. It reports bad usage before anything is sent to the server.
func (j *job) plan() error {
	opts, err := j.flags.options()
	if err != nil {
		return err
	}
	if err := checkArguments(func(ctx context.Context) error {
		_, err := j.client.Acquire(ctx, j.name, opts...)
		return err
	}); err != nil {
		return err
	}
	grace, margin, err := j.flags.stopTimes()
	opts = append(opts, lualock.WithSafetyMargin(margin))
	j.opts, j.grace = opts, grace
	return err
}

// acquire waits for the lock, or for a signal.
func (j *job) acquire() (*lualock.Lock, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	refusals := make(chan *lualock.HeldError, 1)
	ctx = trace.WithObstacles(ctx, func(err error) {
		if held := new(lualock.HeldError); errors.As(err, &held) {
			select {
			case refusals <- held:
			default: // it is safe to drop this one, since another comes within a second
			}
		}
	})
	var lock *lualock.Lock
	done := make(chan error)
	go func() {
		waited, err := j.awaitServer(ctx)
		if err == nil {
			opts := slices.Clone(j.opts)
			if limit, limited := j.flags.maxWait(); limited {
				opts = append(opts, lualock.WithMaxWait(max(0, limit-waited)))
			}
			lock, err = j.client.Acquire(ctx, j.name, opts...)
		}
		done <- err
	}()
	notice := notice{job: j}
	for {
		select {
		case held := <-refusals:
			notice.consider(ctx, held)
		case sig := <-j.signals:
			cancel()
			if <-done == nil {
				j.releaseUnused(lock)
			}
			return nil, &exitError{child.SignalCode(sig), nil}
		case err := <-done:
			if held := new(lualock.HeldError); errors.As(err, &held) {
				return nil, &exitError{j.flags.busyCode, notice.describe(ctx, held)}
			}
			if errors.Is(err, lualock.ErrHeld) { // the wait ended before we learned who holds the lock
				return nil, &exitError{j.flags.busyCode, err}
			}
			return lock, err
		}
	}
}

// releaseUnused releases a lock under which the command never ran. It drops the minimum hold, so that another
// host can still do the job.
func (j *job) releaseUnused(lock *lualock.Lock) {
	if err := j.release(lock, true); !errors.Is(err, lualock.ErrLost) {
		warnIfUnreleased(err)
	}
}

// release releases the lock. With dropMinHold it frees the name at once, even if the minimum hold has time left.
// Release cannot do that, so it then revokes its own hold.
func (j *job) release(lock *lualock.Lock, dropMinHold bool) error {
	if !dropMinHold || j.flags.minHold == 0 {
		return lock.Release()
	}
	lost := lock.Err()
	err := j.client.Revoke(context.Background(), j.name, lock.Token())
	_ = lock.Release() // only to stop the renewals: the hold is revoked, so the error means nothing
	return cmp.Or(lost, err)
}

// runUnder runs the command, and releases the lock once it has ended.
func (j *job) runUnder(lock *lualock.Lock) error {
	held := lock.Context()
	if held.Err() != nil {
		j.releaseUnused(lock)
		return &exitError{exitLost, context.Cause(held)}
	}
	process, err := child.Start(child.Config{Args: j.command, Env: environFor(lock), Signals: j.signals, Notify: warn})
	if err != nil {
		j.releaseUnused(lock)
		if failure := new(child.StartError); errors.As(err, &failure) {
			return &exitError{failure.Code, failure}
		}
		return err
	}
	defer process.Close()

	select {
	case <-process.Exited():
	case <-held.Done():
	}
	// After a loss, stop the command before we print or send anything. Either of those could block until
	// after the lease has ended.
	if held.Err() != nil {
		process.Stop(j.grace)
		return &exitError{exitLost, j.release(lock, j.flags.releaseOnFailure)}
	}
	err = j.release(lock, j.flags.releaseOnFailure && process.Code() != 0)
	if errors.Is(err, lualock.ErrLost) {
		process.Stop(j.grace) // stops any background processes that the command left running
		return &exitError{exitLost, err}
	}
	warnIfUnreleased(err)
	return &exitError{process.Code(), nil}
}

func warnIfUnreleased(err error) {
	if err != nil {
		warn(fmt.Errorf("%w; the lock is left to expire", err))
	}
}

func environFor(lock *lualock.Lock) []string {
	// If this run is inside another one, it has inherited that lock's fence. The command must not mistake it for this lock's.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LUALOCK_FENCE=") })
	if fence, ok := lock.Fence(); ok {
		env = append(env, "LUALOCK_FENCE="+strconv.FormatInt(fence, 10))
	}
	return append(env, "LUALOCK_NAME="+lock.Name(), "LUALOCK_TOKEN="+string(lock.Token()))
}

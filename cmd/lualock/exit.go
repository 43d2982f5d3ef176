package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/child"
	"github.com/lualock/lualock/internal/cli/text"
)

// The codes from 64 to 75 are those of sysexits.h.
const (
	exitUsage       = 64
	exitUnavailable = 69
	exitFailure     = 70
	exitLost        = 75
)

// exitError ends the program with its code, and prints its cause unless that is nil.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string { return fmt.Sprint(e.cause) }
func (e *exitError) Unwrap() error { return e.cause }

func usagef(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// execute runs the command line and returns the exit code.
func execute(root *cobra.Command) int {
	started := false
	for _, cmd := range root.Commands() {
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started = true
			return run(cmd, args)
		}
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	exit := &exitError{exitFailure, err}
	switch {
	case !started:
		exit = &exitError{exitUsage, fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())}
	case errors.As(err, &exit):
	case errors.Is(err, lualock.ErrInvalid), errors.Is(err, errors.ErrUnsupported):
		exit.code = exitUsage
	}
	if exit.cause != nil {
		warn(exit.cause)
	}
	return exit.code
}

// signalGrace is how long a command may take to report after a signal. Its batch of changes needs two
// command timeouts at most. Longer than that, nobody reads its standard error either.
const signalGrace = 3 * batchTimeout

// interruptible makes Ctrl-C, TERM and HUP cancel the command's context, so that it can say what it has done.
func interruptible(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
			signal.Notify(signals, syscall.SIGHUP)
		}
		ctx, cancel := context.WithCancelCause(cmd.Context())
		defer cancel(nil)
		go func() {
			code := child.SignalCode(<-signals)
			cancel(&exitError{code, errors.New("interrupted")})
			close(stdout.interrupted)
			time.Sleep(signalGrace)
			os.Exit(code)
		}()
		err := run(ctx, args)
		if errors.Is(err, context.Canceled) || errors.Is(err, errStalled) {
			return cmp.Or(context.Cause(ctx), err)
		}
		return err
	}
}

// warn prints one line on standard error.
func warn(message any) {
	fmt.Fprintln(os.Stderr, "lualock:", strings.TrimPrefix(text.Line(fmt.Sprint(message)), "lualock: "))
}

package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/child"
)

// signalGrace is how long a command may take to print its report after a signal. A batch of changes that is under way
// needs two command timeouts at most. If the command takes longer than that, it is blocked on standard error, and so
// we exit without the report.
const signalGrace = 3 * batchTimeout

// interruptible makes Ctrl-C, TERM and HUP cancel the command's context, so that it can say what it has done.
func interruptible(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		if !signal.Ignored(syscall.SIGHUP) { // nohup ignores HUP, and Notify would undo that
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

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/cli/text"
)

// The codes from 64 to 75 are those of sysexits.h.
const (
	exitUsage       = 64
	exitUnavailable = 69
	exitFailure     = 70
	exitLost        = 75
)

// exitError is an error that sets the program's exit code. Its cause is printed, unless that is nil.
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
	// Cobra has no error type for bad usage. An error that comes before any command has started is about its arguments.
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

// warn prints one line on standard error.
func warn(message any) {
	fmt.Fprintln(os.Stderr, "lualock:", strings.TrimPrefix(text.Line(fmt.Sprint(message)), "lualock: "))
}

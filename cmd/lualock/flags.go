package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// duration is a flag that takes a Go duration or bare seconds.
type duration time.Duration

func durationVar(cmd *cobra.Command, d *time.Duration, name, shorthand, usage string) {
	cmd.Flags().VarP((*duration)(d), name, shorthand, usage)
}

func (d *duration) Set(text string) error {
	text = strings.TrimSpace(text)
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("want a duration such as 90s, 1m30s or 90")
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // so that the help shows no default
	}
	return time.Duration(*d).String()
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/backup"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
)

const defaultOlderThan = time.Minute

type reapFlags struct {
	olderThan, expire     time.Duration
	apply, asJSON         bool
	all, seconds, wrapped bool
	backup                string
}

func newReap(s *servers) *cobra.Command {
	f := reapFlags{olderThan: defaultOlderThan}
	cmd := &cobra.Command{
		Use:   "reap PATTERN",
		Short: "Delete leaked locks, with a backup",
		Long: `Delete the keys that audit finds to have no TTL and a stored time that has passed.
It is a dry run unless given --apply, and --all lists every key that it takes. Each
key is checked again as it is deleted, so a lock that was taken since the scan survives.

An application's own timestamp looks like a leaked lock. So PATTERN needs a letter
or digit outside its wildcards and classes, and --apply needs --backup.`,
		Example: `  lualock reap --all 'lock:*'
  lualock reap --apply --backup locks.jsonl 'lock:*'
  lualock reap --expire 24h --apply --backup locks.jsonl 'lock:*'`,
		Args: cobra.ExactArgs(1),
	}
	cmd.RunE = interruptible(func(ctx context.Context, args []string) error {
		pattern, err := patternArg(args[0])
		switch {
		case err != nil:
			return err
		case !pattern.Specific():
			return usagef("the pattern %v could match an application's own data: "+
				"it needs a letter or digit outside its wildcards and classes", text.Bytes(args[0]))
		case f.apply && f.backup == "":
			return usagef("--apply needs --backup FILE")
		case cmd.Flags().Changed("expire") && f.expire < time.Second:
			return usagef("--expire must be at least 1s")
		}
		return f.reap(ctx, s, pattern)
	})
	durationVar(cmd, &f.olderThan, "older-than", "", "how long ago the stored time must have passed")
	durationVar(cmd, &f.expire, "expire", "", "also give this TTL to strings that have no TTL and no time in milliseconds")
	cmd.Flags().BoolVar(&f.seconds, "seconds", false, "also delete keys whose stored time is in Unix seconds")
	cmd.Flags().BoolVar(&f.wrapped, "wrapped", false, "also take names that match once unwrapped from JSON, XML or a Java byte array")
	cmd.Flags().BoolVar(&f.all, "all", false, "list every key that is chosen, and not just three")
	cmd.Flags().BoolVar(&f.apply, "apply", false, "make the changes")
	cmd.Flags().StringVar(&f.backup, "backup", "", "a new `FILE` from which restore can undo --apply")
	jsonFlag(cmd, &f.asJSON)
	return cmd
}

func (f reapFlags) reap(ctx context.Context, s *servers, pattern keyspace.Pattern) error {
	router, err := s.router(ctx)
	if err != nil {
		return err
	}
	defer router.Close()
	progress := newProgress("keys matched")
	reaper := audit.Reaper{
		Scan:      keyspace.Scan{Reader: keyspace.Reader{Servers: router}, Pattern: pattern, Wrapped: f.wrapped, Progress: progress.show},
		OlderThan: f.olderThan, Seconds: f.seconds, Expire: f.expire,
	}
	out := reapOutput{asJSON: f.asJSON, all: f.all, keys: jsonStream{field: keysField}, progress: progress}
	if f.all {
		reaper.List = out.list
	}
	report := reapReport{Pattern: text.Bytes(pattern.String()), Applied: f.apply, NextCommands: []string{}}
	var file *backup.Writer
	if f.apply {
		if file, err = f.createBackup(s, pattern); err != nil {
			return err
		}
		defer file.Close()
		reaper.Save = file.Append
		// If the reader of our output exits early, as head does, SIGPIPE would end the program. It must live on
		// to say how to undo its changes.
		signal.Ignore(syscall.SIGPIPE)
	}

	report.Reaped, err = reaper.Run(ctx)
	progress.erase()
	report.Complete = err == nil
	if f.apply && file.Exists() {
		report.Backup = text.Bytes(f.backup)
	}
	if report.ToDelete.Count+report.ToExpire.Count > 0 && (!f.apply || file.Exists()) {
		report.NextCommands = append(report.NextCommands, f.nextCommand(s, pattern))
	}
	printErr := out.finish(report)
	if printErr != nil && f.apply && len(report.NextCommands) > 0 {
		warn(fmt.Sprintf("deleted %d keys and gave a TTL to %d; to undo it: %s", report.Deleted, report.GivenTTL, report.NextCommands[0]))
	}
	return cmp.Or(err, printErr)
}

func (f reapFlags) createBackup(s *servers, pattern keyspace.Pattern) (*backup.Writer, error) {
	origin := backup.Origin{Created: time.Now().UTC().Format(time.RFC3339), Server: s.shownURL(), Pattern: text.Bytes(pattern.String())}
	file, err := backup.Create(f.backup, origin)
	if errors.Is(err, fs.ErrExist) {
		return nil, usagef("the backup %v exists already: name a new file", text.Bytes(f.backup))
	} else if err != nil {
		return nil, fmt.Errorf("create the backup: %w", err)
	}
	return file, nil
}

// nextCommand returns the command to suggest: after a dry run the one that applies it, and after --apply the one that undoes it.
func (f reapFlags) nextCommand(s *servers, pattern keyspace.Pattern) string {
	if f.apply {
		return s.nextCommand("restore", f.backup)
	}
	var flags []string
	if f.olderThan != defaultOlderThan {
		flags = append(flags, "--older-than", f.olderThan.String())
	}
	if f.expire > 0 {
		flags = append(flags, "--expire", f.expire.String())
	}
	if f.seconds {
		flags = append(flags, "--seconds")
	}
	if f.wrapped {
		flags = append(flags, "--wrapped")
	}
	file := cmp.Or(f.backup, time.Now().UTC().Format("reap-20060102-150405.jsonl"))
	return s.nextCommand("reap", pattern.String(), append(flags, "--apply", "--backup", file)...)
}

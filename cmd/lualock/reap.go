package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/backup"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
)

type reapFlags struct {
	olderThan, expire time.Duration
	apply, asJSON     bool
	backup            string
}

type reapReport struct {
	Pattern  text.Bytes `json:"pattern"`
	Complete bool       `json:"complete"`
	Applied  bool       `json:"applied"`
	Backup   text.Bytes `json:"backup,omitempty"`
	*audit.Reaped
	NextCommands []string `json:"next_commands"`
}

func newReap(s *servers) *cobra.Command {
	f := reapFlags{olderThan: time.Minute}
	cmd := &cobra.Command{
		Use:   "reap PATTERN",
		Short: "Delete leaked locks, with a backup",
		Long: `Delete the keys that audit finds to have no TTL and a stored time that has passed.
It is a dry run unless given --apply. Each key is checked again as it is deleted,
so a lock that was taken since the scan survives.

An application's own timestamp looks like a leaked lock. So PATTERN needs a letter
or digit outside its wildcards and classes, and --apply needs --backup.`,
		Example: `  lualock reap 'lock:*'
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
			return usagef("the pattern %v could match an application's own data: it needs a letter or digit outside its wildcards and classes", text.Bytes(args[0]))
		case f.apply && f.backup == "":
			return usagef("--apply needs --backup FILE")
		case cmd.Flags().Changed("expire") && f.expire < time.Second:
			return usagef("--expire must be at least 1s")
		}
		return f.reap(ctx, s, pattern)
	})
	durationVar(cmd, &f.olderThan, "older-than", "", "how long ago the stored time must have passed")
	durationVar(cmd, &f.expire, "expire", "", "also give this TTL to strings that have no TTL and no readable time")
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
		Scan:      keyspace.Scan{Servers: router, Pattern: pattern, Progress: progress.show},
		OlderThan: f.olderThan, Expire: f.expire,
	}
	report := reapReport{Pattern: text.Bytes(pattern.String()), Applied: f.apply, NextCommands: []string{}}
	if f.apply {
		file, err := backup.Create(f.backup, backup.Origin{Created: time.Now().UTC().Format(time.RFC3339), Server: s.shownURL(), Pattern: report.Pattern})
		if errors.Is(err, fs.ErrExist) {
			return usagef("the backup %v exists already: name a new file", text.Bytes(f.backup))
		} else if err != nil {
			return fmt.Errorf("create the backup: %w", err)
		}
		defer file.Close()
		reaper.Save, report.Backup = file.Append, text.Bytes(f.backup)
	}

	report.Reaped, err = reaper.Run(ctx)
	progress.erase()
	report.Complete = err == nil
	if report.ToDelete.Count+report.ToExpire.Count > 0 {
		report.NextCommands = append(report.NextCommands, f.next(s, pattern))
	}
	return cmp.Or(err, printReport(report, f.asJSON))
}

// next applies a dry run, or undoes a real one.
func (f reapFlags) next(s *servers, pattern keyspace.Pattern) string {
	if f.apply {
		return s.nextCommand("restore", f.backup)
	}
	var flags []string
	if f.olderThan != time.Minute {
		flags = append(flags, "--older-than", f.olderThan.String())
	}
	if f.expire > 0 {
		flags = append(flags, "--expire", f.expire.String())
	}
	file := cmp.Or(f.backup, time.Now().UTC().Format("reap-20060102-150405.jsonl"))
	return s.nextCommand("reap", pattern.String(), append(flags, "--apply", "--backup", file)...)
}

func (r reapReport) describe(p *page) {
	if !r.Complete {
		p.linef("Stopped early: these counts cover only part of the keys.")
	}
	p.linef("Keys that match %v: %d", r.Pattern, r.Matched)
	p.count(r.Skipped, "Skipped, though they have no TTL")
	p.count(r.Denied, "Skipped, as this user may not read them")
	p.finding("To delete", &r.ToDelete)
	p.finding("To give a TTL", &r.ToExpire)
	p.count(r.LargeValues, "Of those, too large to back up, and so lost once they expire")
	next := "To apply it"
	if r.Applied {
		next = "To undo it"
		p.linef("\nDeleted: %d", r.Deleted)
		p.count(r.GivenTTL, "Given a TTL")
		p.count(r.Changed, "Left alone, as they changed after the scan")
		p.count(r.Unknown, "Sent but not answered, and so perhaps done")
	} else {
		p.linef("\nThis was a dry run: nothing was changed.")
	}
	for _, command := range r.NextCommands {
		p.linef("%s:\n  %s", next, command)
	}
}

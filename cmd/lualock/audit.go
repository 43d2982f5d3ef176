package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
)

const exitFindings = 1

type auditReport struct {
	Pattern  text.Bytes `json:"pattern"`
	Complete bool       `json:"complete"`
	Clean    bool       `json:"clean"`
	*audit.Report
	Causes       []string `json:"causes"`
	NextCommands []string `json:"next_commands"`
}

func newAudit(s *servers) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit PATTERN",
		Short: "Find lock keys that never expire, and say why",
		Long: `Find the keys that match PATTERN and have no TTL, and those whose name went
through one of Spring's serializers and matches once decoded. It also names the
locks of other libraries, and says how to free them. It changes nothing.
PATTERN is a Redis glob: quote it. Exits 0 when clean, and 1 with findings.`,
		Example: "  lualock audit 'lock:*'\n  lualock audit --json 'lock:*' | jq .findings.overdue.count",
		Args:    cobra.ExactArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			pattern, err := patternArg(args[0])
			if err != nil {
				return err
			}
			router, err := s.router(ctx)
			if err != nil {
				return err
			}
			defer router.Close()
			progress := newProgress("keys matched")
			reader := keyspace.Reader{Servers: router, Hashes: s.mayReadAll()}
			scan := keyspace.Scan{Reader: reader, Pattern: pattern, LeaveWrappedUnread: !s.mayReadAll(), Progress: progress.show}
			found, err := audit.Run(ctx, scan)
			progress.erase()
			if found.UnreadHashes > 0 {
				found.Notes = append(found.Notes, hashAdvice)
			}
			report := auditReport{
				Pattern: text.Bytes(args[0]), Complete: err == nil, Clean: err == nil && found.Clean(),
				Report: found, Causes: likelyCauses(found), NextCommands: s.afterAudit(pattern, found),
			}
			if err = cmp.Or(err, printReport(report, asJSON)); err == nil && !report.Clean {
				return &exitError{exitFindings, nil}
			}
			return err
		}),
	}
	s.readAllFlag(cmd)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (r auditReport) describe(p *page) {
	if !r.Complete {
		p.linef(stoppedEarly)
	}
	p.linef("Keys that match %v: %d, of which %d with no TTL", r.Pattern, r.Matched, r.NoTTL)
	if r.Clean {
		p.linef("No findings.")
	}
	titles := map[audit.Kind]string{
		audit.Overdue:     fmt.Sprintf("No TTL, and the stored time has passed (up to %s ago)", roughSpan(r.MaxOverdueMS)),
		audit.NotDue:      "No TTL, and the stored time is still to come",
		audit.Seconds:     "No TTL, and a number that may be a time in Unix seconds",
		audit.WrappedName: fmt.Sprintf("Names wrapped as JSON, XML or a Java byte array (%d with a plain twin)", r.WrappedTwins),
		audit.NoTime:      "No TTL, and no readable time",
		audit.OtherType:   "No TTL, and not a string",
		audit.JavaName:    fmt.Sprintf("Java-serialized names (%d with a plain twin)", r.JavaTwins),
	}
	for _, kind := range audit.Kinds {
		p.finding(titles[kind], r.Findings[kind])
	}
	for _, keys := range r.Libraries {
		p.finding("Keys of "+keys.Library, &keys.Finding)
		p.items(keys.Advice)
	}
	p.paragraphs("Likely cause", r.Causes)
	p.paragraphs("Warning", r.Warnings)
	p.paragraphs("Note", r.Notes)
	p.commands("Next (changes nothing)", r.NextCommands)
}

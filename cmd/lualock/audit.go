package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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
through Java's serializer and matches once decoded. It changes nothing.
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
			found, err := audit.Run(ctx, keyspace.Scan{Servers: router, Pattern: pattern, Progress: progress.show})
			progress.erase()
			if err != nil && !errors.Is(err, context.Canceled) {
				return err
			}
			report := auditReport{
				Pattern: text.Bytes(args[0]), Complete: err == nil, Clean: err == nil && found.Clean(),
				Report: found, Causes: likelyCauses(found), NextCommands: s.afterAudit(pattern, found),
			}
			if err = cmp.Or(printReport(report, asJSON), err); err == nil && !report.Clean {
				return &exitError{exitFindings, nil}
			}
			return err
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (r auditReport) describe(p *page) {
	if !r.Complete {
		p.linef("Stopped early: these counts cover only part of the keys.")
	}
	p.linef("Keys that match %v: %d, of which %d with no TTL", r.Pattern, r.Matched, r.NoTTL)
	if r.Clean {
		p.linef("No findings.")
	}
	titles := map[audit.Kind]string{
		audit.Overdue:   fmt.Sprintf("No TTL, and the stored time has passed (up to %s ago)", roughSpan(r.MaxOverdueMS)),
		audit.NotDue:    "No TTL, and the stored time is still to come",
		audit.NoTime:    "No TTL, and no readable time",
		audit.OtherType: "No TTL, and not a string",
		audit.JavaName:  fmt.Sprintf("Java-serialized names (%d with a plain twin)", r.JavaTwins),
	}
	for _, kind := range audit.Kinds {
		p.finding(titles[kind], r.Findings[kind])
	}
	p.paragraphs("Likely cause", r.Causes)
	p.paragraphs("Warning", r.Warnings)
	p.paragraphs("Note", r.Notes)
	if len(r.NextCommands) > 0 {
		p.linef("\nNext (changes nothing):\n  %s", strings.Join(r.NextCommands, "\n  "))
	}
}

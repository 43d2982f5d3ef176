package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lualock/lualock/internal/cli/backup"
	"github.com/lualock/lualock/internal/cli/text"
)

type restoreReport struct {
	Backup   text.Bytes `json:"backup"`
	Complete bool       `json:"complete"`
	Records  int        `json:"records"`
	CutShort bool       `json:"cut_short"`
	backup.Restored
	Notes []string `json:"notes"`
}

func newRestore(s *servers) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Undo a reap from its backup",
		Long: `Put back the keys that reap deleted, and remove the TTLs that it gave. A key that
someone else has written since is left alone, so it is safe to run twice.
The whole file is checked first. One that was cut short is restored as far as it goes.
FILE may be a pipe, or - for standard input.`,
		Example: "  lualock restore locks.jsonl\n  zcat locks.jsonl.gz | lualock restore -",
		Args:    cobra.ExactArgs(1),
		RunE: interruptible(func(ctx context.Context, args []string) error {
			report := restoreReport{Backup: text.Bytes(args[0]), Notes: []string{}}
			file, err := checkBackup(ctx, args[0])
			if err != nil {
				return fmt.Errorf("nothing was restored from %v: %w", report.Backup, err)
			}
			defer file.close()
			contents := file.Contents
			report.Records, report.CutShort = contents.Changes, contents.CutLine != 0
			if report.CutShort {
				report.Notes = append(report.Notes, fmt.Sprintf("the file was cut short in line %d, which is left out", contents.CutLine))
			}
			if contents.Server != "" && contents.Server != s.shownURL() {
				report.Notes = append(report.Notes, fmt.Sprintf("the backup was made from %.200s, and this is %s", contents.Server, s.shownURL()))
			}

			router, err := s.router(ctx)
			if err != nil {
				return err
			}
			defer router.Close()
			progress := newProgress("keys done")
			report.Restored, err = backup.Restore(ctx, router, file, progress.show)
			progress.erase()
			report.Complete = err == nil
			if err == nil && report.Lost > 0 {
				err = fmt.Errorf("%d key(s) have expired and cannot be put back: their values were too large for the backup", report.Lost)
			}
			return cmp.Or(err, printReport(report, asJSON))
		}),
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (r restoreReport) describe(p *page) {
	if !r.Complete {
		p.linef("Stopped early: run it again to restore the rest.")
	}
	p.linef("Keys in %v: %d", r.Backup, r.Records)
	p.linef("Restored: %d", r.Restored.Restored)
	p.count(r.Intact, "Already as they were")
	p.count(r.Changed, "Left alone, as someone else has written or deleted them")
	p.count(r.Lost, "Expired, and too large for the backup")
	p.count(r.Unknown, "Sent but not answered, and so perhaps restored")
	p.paragraphs("Note", r.Notes)
}

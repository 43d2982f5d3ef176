package main

import (
	"cmp"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/text"
)

// keysField is the JSON field in which --all streams the chosen keys. The fields of reapReport follow it.
const keysField = "keys"

type reapReport struct {
	Pattern  text.Bytes `json:"pattern"`
	Complete bool       `json:"complete"`
	Applied  bool       `json:"applied"`
	Backup   text.Bytes `json:"backup,omitempty"`
	*audit.Reaped
	NextCommands []string `json:"next_commands"`
}

// reapOutput prints the output of reap. With --all it lists the chosen keys batch by batch, before the report.
type reapOutput struct {
	asJSON, all bool
	keys        jsonStream
	progress    *progress
}

func (o *reapOutput) list(chosen []audit.Chosen) error {
	o.progress.erase()
	if o.asJSON {
		return streamJSON(&o.keys, chosen)
	}
	return printPage(func(p *page) {
		for _, c := range chosen {
			p.linef("%-9s  %s", cmp.Or(string(c.Outcome), c.Action), describeKey(c.Example))
		}
	})
}

func (o *reapOutput) finish(report reapReport) error {
	switch {
	case !o.all:
		return printReport(report, o.asJSON)
	case o.asJSON:
		return o.keys.finish(report)
	}
	report.ToDelete.Examples, report.ToExpire.Examples = nil, nil // the list has shown these keys already
	return printPage(func(p *page) {
		if report.ToDelete.Count+report.ToExpire.Count > 0 {
			p.linef("")
		}
		report.describe(p)
	})
}

func (r reapReport) describe(p *page) {
	if !r.Complete {
		p.linef(stoppedEarly)
	}
	p.linef("Keys that match %v: %d", r.Pattern, r.Matched)
	p.count(r.Skipped, "Skipped, though they have no TTL")
	p.count(r.InSeconds, "Of those, with a time in seconds that has passed, which --seconds deletes")
	p.count(r.Fences, "Of those, Redisson's fence counters, which must stay")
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

package main

import (
	"bytes"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
)

// printReport prints a report as JSON or as text.
func printReport(report interface{ describe(*page) }, asJSON bool) error {
	if asJSON {
		return printJSON(report)
	}
	return printPage(report.describe)
}

func printPage(write func(*page)) error {
	var p page
	write(&p)
	_, err := p.WriteTo(stdout)
	return err
}

const stoppedEarly = "Not complete: these counts may cover only part of the keys."

// page gathers a report's text.
type page struct{ bytes.Buffer }

func (p *page) linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// table starts a table with tab-separated cells. The caller must flush it, which aligns the columns.
func (p *page) table(header string) *tabwriter.Writer {
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	return table
}

// commands prints command lines under a title. It never wraps them, so that they can be pasted.
func (p *page) commands(title string, commands []string) {
	if len(commands) > 0 {
		p.linef("\n%s:\n  %s", title, strings.Join(commands, "\n  "))
	}
}

// count prints a labelled number, unless that is zero.
func (p *page) count(n int, what string) {
	if n > 0 {
		p.linef("%s: %d", what, n)
	}
}

// paragraphs prints a bulleted list under a title, wrapped at 80 columns. It prints nothing for an empty list.
func (p *page) paragraphs(title string, items []string) {
	if len(items) > 0 {
		p.linef("\n%s:", title)
	}
	p.items(items...)
}

func (p *page) items(items ...string) {
	for _, item := range items {
		line := "  -"
		for _, word := range strings.Fields(text.Line(item)) {
			if len(line)+len(word) >= 80 {
				p.linef("%s", line)
				line = "   "
			}
			line += " " + word
		}
		p.linef("%s", line)
	}
}

func (p *page) finding(title string, f *audit.Finding) {
	if f.Count > 0 {
		p.linef("\n%s: %d", title, f.Count)
	}
	for _, e := range f.Examples {
		p.linef("  %s", describeKey(e))
		if e.TwinTTLMS != nil {
			p.linef("    plain twin: %v  %s", *e.DecodedName, describeTTL(*e.TwinTTLMS))
		} else if e.DecodedName != nil {
			p.linef("    decoded: %v", *e.DecodedName)
		}
	}
}

func describeKey(e audit.Example) string {
	switch {
	case e.OverdueMS != nil && *e.OverdueMS > 0:
		return fmt.Sprintf("%v  passed %s ago, at %s", e.Key, roughSpan(*e.OverdueMS), e.StoredTime.Format(time.RFC3339))
	case e.OverdueMS != nil:
		return fmt.Sprintf("%v  due in %s", e.Key, roughSpan(-*e.OverdueMS))
	case e.Type != "" && e.Type != "string":
		return fmt.Sprintf("%v  %v", e.Key, text.Bytes(e.Type))
	default:
		return fmt.Sprintf("%v  %s", e.Key, describeTTL(e.TTLMS))
	}
}

func describeTTL(ms int64) string {
	switch ms {
	case keyspace.NoTTL:
		return "no TTL"
	case keyspace.Denied:
		return "not readable by this user, or only with --read-all"
	default:
		return "expires in " + roughSpan(ms)
	}
}

func shortSpan(ms int64) string {
	return (time.Duration(ms) * time.Millisecond).Round(100 * time.Millisecond).String()
}

func roughSpan(ms int64) string {
	const day = 24 * 60 * 60 * 1000
	if ms >= 2*day {
		return fmt.Sprintf("%d days", ms/day)
	}
	return (time.Duration(ms) * time.Millisecond).Round(time.Second).String()
}

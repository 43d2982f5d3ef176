package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/lualock/lualock/internal/cli/audit"
	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/cli/text"
)

// printReport prints a report for a program or for a person.
func printReport(report interface{ describe(*page) }, asJSON bool) error {
	if asJSON {
		return printJSON(report)
	}
	var p page
	report.describe(&p)
	_, err := os.Stdout.WriteString(p.String())
	return err
}

// page gathers a report's text.
type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

// count leaves out a count of nothing.
func (p *page) count(n int, what string) {
	if n > 0 {
		p.linef("%s: %d", what, n)
	}
}

// paragraphs prints each as an item that fits 80 columns.
func (p *page) paragraphs(title string, items []string) {
	if len(items) > 0 {
		p.linef("\n%s:", title)
	}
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
		switch {
		case e.OverdueMS != nil && *e.OverdueMS > 0:
			p.linef("  %v  passed %s ago, at %s", e.Key, roughSpan(*e.OverdueMS), e.StoredTime.Format(time.RFC3339))
		case e.OverdueMS != nil:
			p.linef("  %v  due in %s", e.Key, roughSpan(-*e.OverdueMS))
		case e.Type != "" && e.Type != "string":
			p.linef("  %v  %v", e.Key, text.Bytes(e.Type))
		default:
			p.linef("  %v  %s", e.Key, describeTTL(e.TTLMS))
		}
		if e.TwinTTLMS != nil {
			p.linef("    plain twin: %v  %s", *e.DecodedName, describeTTL(*e.TwinTTLMS))
		} else if e.DecodedName != nil {
			p.linef("    decoded: %v", *e.DecodedName)
		}
	}
}

func describeTTL(ms int64) string {
	switch ms {
	case keyspace.NoTTL:
		return "no TTL"
	case keyspace.Denied:
		return "not readable by this user"
	default:
		return "expires in " + roughSpan(ms)
	}
}

func roughSpan(ms int64) string {
	const day = 24 * 60 * 60 * 1000
	if ms >= 2*day {
		return fmt.Sprintf("%d days", ms/day)
	}
	return (time.Duration(ms) * time.Millisecond).Round(time.Second).String()
}

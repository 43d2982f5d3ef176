package main

import (
	"cmp"
	"fmt"
	"slices"
)

// listPage is how many locks are sorted and printed together, which bounds the memory.
const listPage = 10_000

// locksField is the JSON field in which the locks are streamed. The fields of listReport follow it.
const locksField = "locks"

type listReport struct {
	Complete bool `json:"complete"`
}

// listing prints locks a page at a time. It belongs to the goroutine that scans.
type listing struct {
	json *jsonStream // nil for text
	// contended sorts the locks by the length of their queues. The scan may find the longest queue last, so all
	// locks then go on one page.
	contended bool
	pending   []lockReport
	printed   int
}

func (l *listing) add(locks []lockReport) (pageIsFull bool) {
	for _, lock := range locks {
		// A lock may have been freed, or its waiters served, since the scan saw it.
		if lock.Waiters > 0 || lock.Held && !l.contended {
			l.pending = append(l.pending, lock)
		}
	}
	return len(l.pending) >= listPage && !l.contended
}

func (l *listing) flush() error {
	locks := l.pending
	l.pending, l.printed = nil, l.printed+len(locks)
	slices.SortFunc(locks, func(a, b lockReport) int {
		if l.contended && a.Waiters != b.Waiters {
			return b.Waiters - a.Waiters
		}
		return cmp.Compare(a.Name, b.Name)
	})
	switch {
	case len(locks) == 0:
		return nil
	case l.json != nil:
		return streamJSON(l.json, locks)
	case l.contended:
		return printPage(func(p *page) { p.contention(locks) })
	default:
		return printPage(func(p *page) { p.holders(locks...) })
	}
}

func (l *listing) finish(complete bool) error {
	err := l.flush()
	switch {
	case err != nil:
	case l.json != nil:
		err = l.json.finish(listReport{Complete: complete})
	case l.printed > 0 || !complete:
	case l.contended:
		_, err = fmt.Fprintln(stdout, "No lock that matches has waiters.")
	default:
		_, err = fmt.Fprintln(stdout, "No locks match.")
	}
	return err
}

//go:build unix

package faultrun

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// counts are one column of the table, by row.
type counts map[string]int

const (
	holdsRow      = "holds"
	judgedRow     = "holds with no excuse on offer"
	lossesRow     = "holds reported lost"
	cancelledRow  = "waits cancelled"
	updatesRow    = "fenced updates"
	refusedRow    = "stale writes refused"
	faultRow      = "fault: " // and the kind
	excusedRow    = "overlaps after lost writes"
	violationsRow = "violations"
)

func (c counts) add(more counts) {
	for row, n := range more {
		c[row] += n
	}
}

// table has a column for each configuration, in order.
func table(columns []counts) string {
	all := counts{}
	for _, column := range columns {
		all.add(column)
	}
	faults := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(row string) bool { return !strings.HasPrefix(row, faultRow) })
	rows := slices.Concat([]string{holdsRow, judgedRow, lossesRow, cancelledRow, updatesRow, refusedRow}, faults, []string{excusedRow, violationsRow})

	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, c := range configurations {
		fmt.Fprint(w, "\t", c.name)
	}
	fmt.Fprintln(w, "\tall")
	for _, row := range rows {
		fmt.Fprint(w, row)
		for _, column := range columns {
			fmt.Fprint(w, "\t", column[row])
		}
		fmt.Fprint(w, "\t", all[row], "\n")
	}
	_ = w.Flush() // a Builder does not fail
	return text.String()
}

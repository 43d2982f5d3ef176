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
	holdsRow     = "holds"
	contendedRow = "  contended"
	metAnyRow    = "  met a fault"
	judgedRow    = "  with no excuse on offer"
	lossesRow    = "  reported lost"
	revokedRow   = "  revoked"
	retakenRow   = "  retaken while trusted, then released"
	resumedRow   = "  won in a race of Resumes"
	cancelledRow = "waits cancelled"
	deniedRow    = "calls refused by an ACL"
	updatesRow   = "fenced updates"
	refusedRow   = "stale writes refused"
	faultsRow    = "faults"
	unplannedRow = "unplanned failovers"

	fullFloodsRow   = "floods past the client's limits"
	floodHoldsRow   = "  their holds, not counted above"
	floodRefusedRow = "  their tries refused"
	floodExpiredRow = "  their keys left to expire"

	guestRow = "  taken by "      // and a driver
	metRow   = "holds that met: " // and a kind of fault

	// Each of these is followed by a kind of fault too.
	landedRow       = "calls that met: "
	ambushJudgedRow = "  with no excuse on offer: "

	excusedRow           = "excused: overlap after lost writes"
	lostReplyRow         = "excused: nil from Release after a lost reply"
	hiddenByLostReplyRow = "  and the lock had been retaken"
	hiddenByLostWriteRow = "excused: nil confirmed after lost writes, lock retaken"
	hiddenByStrayRow     = "excused: nil confirmed after a late acquire, lock retaken"
	violationsRow        = "violations"
)

func (c counts) add(more counts) {
	for row, n := range more {
		c[row] += n
	}
}

func (c counts) addIf(cond bool, row string) {
	if cond {
		c[row]++
	}
}

func sum(columns []counts) counts {
	all := counts{}
	for _, column := range columns {
		all.add(column)
	}
	return all
}

// table has a column for each configuration, in order.
func table(configurations []configuration, columns []counts) string {
	all := sum(columns)
	rowsOf := func(prefix string) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(row string) bool { return !strings.HasPrefix(row, prefix) })
	}
	rows := slices.Concat(
		[]string{holdsRow, contendedRow, metAnyRow, judgedRow, lossesRow, revokedRow, retakenRow, resumedRow},
		rowsOf(guestRow),
		[]string{cancelledRow, deniedRow, updatesRow, refusedRow, faultsRow, unplannedRow},
		[]string{fullFloodsRow, floodHoldsRow, floodRefusedRow, floodExpiredRow},
		rowsOf(metRow), rowsOf(landedRow), rowsOf(ambushJudgedRow),
		[]string{excusedRow, lostReplyRow, hiddenByLostReplyRow, hiddenByLostWriteRow, hiddenByStrayRow, violationsRow})

	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, c := range configurations {
		fmt.Fprint(w, "\t", c.name)
	}
	fmt.Fprintln(w, "\tall")
	for _, row := range rows {
		fmt.Fprint(w, row)
		for _, column := range append(slices.Clone(columns), all) {
			if n, applies := column[row]; applies || !strings.HasPrefix(row, metRow) {
				fmt.Fprint(w, "\t", n)
			} else {
				fmt.Fprint(w, "\t-")
			}
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // a Builder does not fail
	return text.String()
}

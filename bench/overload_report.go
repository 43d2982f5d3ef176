//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
)

type overloadResult struct {
	overloadTrial
	figures
}

// printOverload prints Markdown: a table for callers on their own names, and one for waiters on one name.
func printOverload(out io.Writer, results []overloadResult) {
	var own, waiting []overloadResult
	for _, r := range results {
		if r.series == ownNames {
			own = append(own, r)
		} else {
			waiting = append(waiting, r)
		}
	}
	printOwnNames(out, own)
	printWaiters(out, waiting)
}

func printOwnNames(out io.Writer, results []overloadResult) {
	if len(results) == 0 {
		return
	}
	peak := 0.0
	for _, r := range results {
		peak = max(peak, r.figures[cyclesPerSecond])
	}
	fmt.Fprintf(out, "\n| Callers | Times saturation | Cycles/s | Share of the peak | Acquires refused | Keys left | Held locks lost, of %d |\n",
		keptCount)
	fmt.Fprintln(out, "| --- | --- | --- | --- | --- | --- | --- |")
	for _, r := range results {
		f := r.figures
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s | %s |\n", whole(float64(r.callers)), number(float64(r.callers)/saturation),
			number(f[cyclesPerSecond]), percent(f[cyclesPerSecond], peak), percent(f[refusedShare], 1), whole(f[keysLeft]), whole(f[lost]))
	}
}

func printWaiters(out io.Writer, results []overloadResult) {
	if len(results) == 0 {
		return
	}
	fmt.Fprintf(out, "\n| One hot name | Waiters | Holds/s | Share of the reference | Held locks lost, of %d |\n", keptCount)
	fmt.Fprintln(out, "| --- | --- | --- | --- | --- |")
	for i, r := range results {
		share := "reference"
		if first := slices.IndexFunc(results, func(other overloadResult) bool { return other.series == r.series }); first != i {
			share = percent(r.figures[holdsPerSecond], results[first].figures[holdsPerSecond])
		}
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n",
			r.setting, whole(float64(r.callers)), number(r.figures[holdsPerSecond]), share, whole(r.figures[lost]))
	}
}

// percent returns part as a percentage of all, or "" if all is zero.
func percent(part, all float64) string {
	if all == 0 {
		return ""
	}
	return number(100*part/all) + "%"
}

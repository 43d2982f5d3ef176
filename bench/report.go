//go:build linux

package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// result holds each contender's figures, round by round.
type result struct {
	workload
	byContender map[string][]figures
}

func (r result) median(contender, metric string) float64 {
	var values []float64
	for _, f := range r.byContender[contender] {
		values = append(values, f[metric])
	}
	return percentile(values, 0.5)
}

// bestPeer returns the peer with the best median, or "" if there is no peer.
func (r result) bestPeer(metric string) (best string) {
	for _, c := range r.contenders {
		if c != ours && c != bare && (best == "" || r.median(c, metric) > r.median(best, metric) == higherIsBetter(metric)) {
			best = c
		}
	}
	return best
}

// leads returns how many times better lualock was than the best peer in each
// round, sorted. It is empty if there is no peer, or a figure is zero.
func (r result) leads(metric string) (ratios []float64) {
	for round, f := range r.byContender[r.bestPeer(metric)] {
		above, below := r.byContender[ours][round][metric], f[metric]
		if above == 0 || below == 0 {
			return nil
		}
		if !higherIsBetter(metric) {
			above, below = below, above
		}
		ratios = append(ratios, above/below)
	}
	slices.Sort(ratios)
	return ratios
}

// number shows three significant digits.
func number(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	if rounded >= 1000 {
		return whole(rounded)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// whole shows every digit of a count.
func whole(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// printReport prints Markdown: a summary, and then every contender's medians.
func printReport(out io.Writer, versions []string, results []result) {
	fmt.Fprint(out, strings.Join(versions, ".\n"), ".")
	fmt.Fprint(out, "\n\n| Workload | Metric | lualock | Best peer | Times better (range) |\n| --- | --- | --- | --- | --- |\n")
	for _, r := range results {
		name := r.name
		for _, metric := range r.metrics {
			peer, lead := r.bestPeer(metric), ""
			if peer != "" {
				peer = fmt.Sprintf("%s, %s", number(r.median(peer, metric)), peer)
			}
			if ratios := r.leads(metric); len(ratios) == 1 {
				lead = "**" + number(ratios[0]) + "**"
			} else if len(ratios) > 1 {
				lead = fmt.Sprintf("**%s** (%s to %s)", number(percentile(ratios, 0.5)), number(ratios[0]), number(slices.Max(ratios)))
			}
			fmt.Fprintf(out, "| %s | %s | %s | %s | %s |\n", name, metric, number(r.median(ours, metric)), peer, lead)
			name = ""
		}
	}
	for _, r := range results {
		fmt.Fprintf(out, "\n| %s | %s |\n|%s\n", r.name, strings.Join(r.metrics, " | "), strings.Repeat(" --- |", 1+len(r.metrics)))
		for _, contender := range r.contenders {
			fmt.Fprintf(out, "| %s |", contender)
			for _, metric := range r.metrics {
				fmt.Fprintf(out, " %s |", number(r.median(contender, metric)))
			}
			fmt.Fprintln(out)
		}
	}
}

func percentile(values []float64, p float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(p*float64(len(sorted)-1)+0.5)]
}

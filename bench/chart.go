//go:build linux

package main

import (
	"fmt"
	"html"
	"math"
	"slices"
)

// drawChart draws lualock's lead in each workload as a dot, and its range as a line, on a log scale.
func drawChart(results []result) []byte {
	const width, top, rowHeight, parity, doubling = 860, 64, 22, 440, 70
	x := func(ratio float64) float64 { return parity + doubling*math.Log2(min(max(ratio, 0.5), 32)) }
	var rows []byte
	y := top
	for _, r := range results {
		for i, metric := range r.metrics {
			ratios := r.leads(metric)
			if len(ratios) == 0 || i > 0 && metric != p99Wait {
				continue
			}
			lead, highest := percentile(ratios, 0.5), x(slices.Max(ratios))
			rows = fmt.Appendf(rows, `<text x="16" y="%d">%s: %s</text>`+"\n", y+4, html.EscapeString(r.name), html.EscapeString(metric))
			rows = fmt.Appendf(rows, `<path d="M%.1f %dH%.1f" stroke="#9ec5f4" stroke-width="5"/>`+"\n", x(ratios[0]), y, highest)
			rows = fmt.Appendf(rows, `<circle cx="%.1f" cy="%d" r="5" fill="#1c5cab"/>`+"\n", x(lead), y)
			rows = fmt.Appendf(rows, `<text x="%.1f" y="%d">%s×</text>`+"\n", highest+10, y+4, number(lead))
			y += rowHeight
		}
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="28" font-size="15" font-weight="bold">Times better than the best peer: median and range of the rounds</text>
`, width, y+24)
	for ratio := 0.5; ratio <= 16; ratio *= 2 {
		colour := "#e4e4e4"
		if ratio == 1 {
			colour = "#666"
		}
		svg = fmt.Appendf(svg, `<path d="M%.0f %dV%d" stroke="%s"/><text x="%.0[1]f" y="%[5]d" text-anchor="middle" fill="#666">%g×</text>`+"\n",
			x(ratio), top-16, y-10, colour, y+8, ratio)
	}
	return append(append(svg, rows...), "</svg>\n"...)
}

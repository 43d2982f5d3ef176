//go:build linux

package main

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// BenchmarkAudit runs the whole command over 100,000 and 1,000,000 leaked locks by
// turns, and reports medians. per-key-ratio is 1 if the time is linear.
func BenchmarkAudit(b *testing.B) {
	sizes := []struct {
		name    string
		keys    int
		server  *redistest.Server
		seconds []float64
		peakKB  int64
	}{{name: "100k", keys: 100_000}, {name: "1M", keys: 1_000_000}}
	for i := range sizes {
		sizes[i].server = redistest.Start(b, redistest.Options{})
		leak(sizes[i].server, sizes[i].keys, longAgo)
	}
	b.ResetTimer()
	for range b.N {
		for i := range sizes {
			size := &sizes[i]
			cmd, start := command(b, size.server.URL(), "audit", "--json", "lock:*"), time.Now()
			o := finish(b, cmd)
			size.seconds = append(size.seconds, time.Since(start).Seconds())
			size.peakKB = max(size.peakKB, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)) //nolint:unconvert // int32 on some systems
			o.expect(b, exitFindings).fields(b, "findings.overdue.count", size.keys)
		}
	}
	var perKey []float64
	for _, size := range sizes {
		median := slices.Sorted(slices.Values(size.seconds))[b.N/2]
		perKey = append(perKey, median/float64(size.keys))
		b.ReportMetric(median, "s/"+size.name)
		b.ReportMetric(float64(size.peakKB)*1024/1e6, "peak-MB/"+size.name)
	}
	b.ReportMetric(perKey[1]/perKey[0], "per-key-ratio")
	b.ReportMetric(0, "ns/op")
}

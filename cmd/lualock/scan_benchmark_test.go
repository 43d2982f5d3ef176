//go:build linux

package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// BenchmarkScan runs each whole command over 100,000 and 1,000,000 leaked locks by turns, and
// reports the median time and the highest memory. per-key-ratio is 1 if the time is linear.
func BenchmarkScan(b *testing.B) {
	names, keys := []string{"100k", "1M"}, []int{100_000, 1_000_000}
	var servers []*redistest.Server
	for _, n := range keys {
		srv := redistest.Start(b, redistest.Options{})
		leak(srv, n, longAgo)
		queue(b, srv.URL(), "lock:1")
		servers = append(servers, srv)
	}
	for _, line := range []string{"audit --json", "reap --all", "reap --all --json", "reap --all --json --apply", "list --contended"} {
		b.Run(line, func(b *testing.B) {
			seconds, peakKB := make([][]float64, len(keys)), make([]int64, len(keys))
			for range b.N {
				for i, srv := range servers {
					took, residentKB := measure(b, srv, line)
					seconds[i], peakKB[i] = append(seconds[i], took.Seconds()), max(peakKB[i], residentKB)
					if strings.Contains(line, "--apply") {
						leak(srv, keys[i], longAgo)
					}
				}
			}
			var perKey []float64
			for i, name := range names {
				median := slices.Sorted(slices.Values(seconds[i]))[b.N/2]
				perKey = append(perKey, median/float64(keys[i]))
				b.ReportMetric(median, "s/"+name)
				b.ReportMetric(float64(peakKB[i])*1024/1e6, "peak-MB/"+name)
			}
			b.ReportMetric(perKey[1]/perKey[0], "per-key-ratio")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// measure runs one command and discards its output. This process must stay small, because the peak memory that the
// kernel reports for a child starts from its parent's.
func measure(b *testing.B, srv *redistest.Server, line string) (took time.Duration, residentKB int64) {
	args := append(strings.Fields(line), "lock:*")
	if strings.Contains(line, "--apply") {
		args = append(args, "--backup", newBackup(b))
	}
	cmd, start := command(b, srv.URL(), args...), time.Now()
	_ = cmd.Run()
	took = time.Since(start)
	if code := cmd.ProcessState.ExitCode(); code != 0 && (code != exitFindings || args[0] != "audit") {
		b.Fatalf("%s exits with %d", line, code)
	}
	return took, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // int32 on some systems
}

//go:build linux

package main

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestTheHotWorkloadCatchesALockThatDoesNothing(t *testing.T) {
	nothing := func(context.Context, string) (hold, error) { return rueidisHold(func() {}), nil }
	if _, err := hot(trial{connect: func(setup) (locker, error) { return nothing, nil }}); !errors.Is(err, errOverlap) {
		t.Fatalf("hot = %v", err)
	}
}

func TestLeadsCompareEachRoundWithThePeerOfTheBestMedian(t *testing.T) {
	rounds := func(values ...float64) (list []figures) {
		for _, v := range values {
			list = append(list, figures{cyclesPerSecond: v, p99Wait: v})
		}
		return list
	}
	r := result{workload{contenders: []string{ours, bare, "low", "high"}}, map[string][]figures{
		ours: rounds(8, 8, 8), bare: rounds(99, 99, 99), "low": rounds(2, 2, 16), "high": rounds(4, 2, 8),
	}}
	for metric, want := range map[string][3]float64{cyclesPerSecond: {1, 2, 4}, p99Wait: {0.25, 0.25, 2}} {
		if got := r.leads(metric); [3]float64(got) != want {
			t.Errorf("the leads in %s are %v, want %v", metric, got, want)
		}
	}
}

func TestTheChartHasItsAxis(t *testing.T) {
	if svg := string(drawChart(nil)); strings.Contains(svg, "%!") || !strings.Contains(svg, `<text x="440" y="72" text-anchor="middle" fill="#666">1×</text>`) {
		t.Fatal(svg)
	}
}

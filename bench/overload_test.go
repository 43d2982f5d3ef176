//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestAHeldLockThatTheServerNoLongerHasCountsAsLost(t *testing.T) {
	s := redistest.Get(t)
	client, err := openQuietly([]string{s.URL()})
	ok(t, err)
	defer client.Close()
	kept, err := holdThroughout(client)
	ok(t, err)
	s.Do("DEL", kept[0].Name(), kept[7].Name())
	if got := kept.releaseAndCountLost(); got != 2 {
		t.Fatalf("%v locks count as lost, want 2", got)
	}
}

func TestOverloadIsComparedWithThePeakOrWithTheFirstOfItsGroup(t *testing.T) {
	var out strings.Builder
	printOverload(&out, []overloadResult{
		{overloadTrial{series: ownNames, callers: saturation / 2}, figures{cyclesPerSecond: 500}},
		{overloadTrial{series: ownNames, callers: saturation}, figures{cyclesPerSecond: 2000, refusedShare: 0.125, keysLeft: 10_028, lost: 3}},
		{overloadTrial{setting: "far", series: farWaiters, callers: 32}, figures{holdsPerSecond: 2}},
		{overloadTrial{setting: "healthy", series: quorumWaiters, callers: 200}, figures{holdsPerSecond: 400}},
		{overloadTrial{setting: "dead", series: quorumWaiters, callers: 200}, figures{holdsPerSecond: 120, lost: 1}},
	})
	for _, want := range []string{
		" | 0.5 | 500 | 25% | 0% | 0 | 0 |\n",
		" | 1 | 2,000 | 100% | 12.5% | 10,028 | 3 |\n",
		"| healthy | 200 | 400 | reference | 0 |\n",
		"| dead | 200 | 120 | 30% | 1 |\n",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

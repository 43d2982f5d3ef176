package fifo

import (
	"math/rand/v2"
	"testing"
)

func TestQueueKeepsOrderAsItGrowsAndWraps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var q Queue[int]
	pushed, popped := 0, 0
	for step := 0; step < 50_000 || q.Len() > 0; step++ {
		if step < 50_000 && (q.Len() == 0 || random.IntN(5) < 3) {
			q.Push(pushed)
			pushed++
			continue
		}
		if got := q.Pop(); got != popped {
			t.Fatalf("popped %d, want %d", got, popped)
		}
		popped++
	}
	if popped != pushed || len(q.ring) > keptCapacity {
		t.Fatalf("popped %d of %d, and kept room for %d", popped, pushed, len(q.ring))
	}
}

//go:build go1.25

package schedule

import (
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachTaskFiresOnceAtItsLastSetTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		got, want := map[int]time.Duration{}, map[int]time.Duration{}
		start := time.Now()
		s := New(func(i int) {
			mu.Lock()
			defer mu.Unlock()
			got[i] += time.Since(start)
		})
		random := rand.New(rand.NewPCG(1, 1))
		tasks := make([]Task[int], 300)
		for range 2000 {
			i := random.IntN(len(tasks))
			tasks[i].Value = i
			if random.IntN(4) == 0 {
				s.Remove(&tasks[i])
				delete(want, i)
			} else {
				want[i] = time.Duration(1+random.IntN(1000)) * time.Second
				s.Set(&tasks[i], start.Add(want[i]))
			}
		}
		time.Sleep(time.Hour)
		mu.Lock()
		defer mu.Unlock()
		if !maps.Equal(got, want) {
			t.Errorf("fired at %v, want %v", got, want)
		}
		if n := len(s.Values()); n != len(want) {
			t.Errorf("%d tasks remain, want %d", n, len(want))
		}
	})
}

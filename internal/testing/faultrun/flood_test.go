//go:build unix

package faultrun

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lualock/lualock"
)

const (
	floodJob = "flood"

	// Every name of a flood has this hash tag, so on a Cluster too one server gets it all.
	floodTag = "{flood}"
	hotName  = floodTag + "hot"
)

// A flood is an order to a running worker: add these callers to its jobs, on the same client.
type flood struct {
	Seed       uint64
	Length     time.Duration
	OwnCallers int // each of their calls is for a name that nobody else asks for
	HotCallers int // they all wait for hotName
}

// A floodReport says that every caller of a flood has returned.
type floodReport struct {
	MostOwnCalls, MostHotCalls int // that were under way at one moment
	Refused                    int
}

// A gauge counts the calls that are under way, and keeps the highest count. mu owns both.
type gauge struct {
	mu            sync.Mutex
	present, most int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.present += n
	g.most = max(g.most, g.present)
}

// runFlood runs the flood's callers. At the end it cancels all their waits at once, which causes a second burst of requests.
func (w *worker) runFlood(ctx context.Context, f flood) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var own, hot gauge
	var refused atomic.Int64
	hotJob := job{title: floodJob, names: []string{hotName}, ttl: shortTTL, rest: ms, work: 5 * ms}

	var started, callers sync.WaitGroup
	start := make(chan struct{})
	for i := range f.HotCallers + f.OwnCallers {
		started.Add(1)
		callers.Add(1)
		go func() {
			defer callers.Done()
			// A turn begins with a rest, which can last seconds on a busy machine. So a caller has started only at its first call.
			calling := sync.OnceFunc(started.Done)
			defer calling()
			ways := []func(*turn){waitIn(&hot, calling)}
			if i >= f.HotCallers {
				ways = []func(*turn){waitIn(&own, calling), tryIn(&own, calling, &refused)}
			}
			<-start
			for random := rand.New(rand.NewPCG(f.Seed, uint64(i))); ctx.Err() == nil; {
				j := hotJob
				j.ways = ways
				if i >= f.HotCallers {
					j.names, j.ttl = []string{fmt.Sprintf("%s%x", floodTag, random.Uint64())}, longTTL
				}
				w.takeTurn(ctx, j, random)
			}
		}()
	}
	close(start)
	started.Wait() // a busy machine must get the whole flood too
	time.Sleep(f.Length)
	cancel()
	callers.Wait()
	w.journal.write(entry{Flood: &floodReport{own.most, hot.most, int(refused.Load())}})
}

// waitIn returns a turn that waits with no deadline. The overload must not make it fail.
func waitIn(calls *gauge, calling func()) func(*turn) {
	return func(t *turn) {
		calls.add(1)
		calling()
		lock, err := t.client.Acquire(t.ctx, t.job.names[0], t.job.options()...)
		calls.add(-1)
		t.useGrant(lock, err)
	}
}

// tryIn returns a turn that tries once. The client may shed its request, as the manual allows under overload.
func tryIn(calls *gauge, calling func(), refused *atomic.Int64) func(*turn) {
	return func(t *turn) {
		calls.add(1)
		calling()
		lock, err := t.client.TryAcquire(t.ctx, t.job.names[0], t.job.options()...)
		calls.add(-1)
		if errors.Is(err, lualock.ErrUnavailable) {
			refused.Add(1)
			return
		}
		t.useGrant(lock, err)
	}
}

package scripts_test

import (
	"fmt"
	"slices"
	"testing"
)

// BenchmarkQueueLength reports the microseconds that the server spends, by its own
// count, on an acquire that joins a queue and on a release that hands the lock on.
// Rounds alternate between the two queues, and each figure is their median.
func BenchmarkQueueLength(b *testing.B) {
	r := newRig(b)
	r.check(r.subscriber.Close())
	short, long := newLine(r, 10), newLine(r, 10_000)
	figures := map[string][]float64{}
	record := func(verb string, shortCost, longCost float64) {
		for unit, figure := range map[string]float64{
			"µs/" + verb + "@10": shortCost, "µs/" + verb + "@10000": longCost, verb + "-ratio": longCost / shortCost,
		} {
			figures[unit] = append(figures[unit], figure)
		}
	}
	b.ResetTimer()
	for range b.N {
		record("acquire", r.cost(short.join), r.cost(long.join))
		record("release", r.cost(short.handOn), r.cost(long.handOn))
	}
	b.ReportMetric(0, "ns/op")
	for unit, rounds := range figures {
		slices.Sort(rounds)
		b.ReportMetric(rounds[len(rounds)/2], unit)
	}
}

// cost is the server's time for one call, averaged over a few: more would change
// the length of the short queue too much.
func (r *rig) cost(call func()) float64 {
	const calls = 4
	r.server.Do("CONFIG", "RESETSTAT")
	for range calls {
		call()
	}
	return float64(r.info("commandstats", fmt.Sprintf("cmdstat_evalsha:calls=%d,usec=", calls))) / calls
}

// A line is a held lock whose holder and waiters have consecutive tokens.
type line struct {
	*rig
	keys         []string
	holder, next int
}

func newLine(r *rig, waiters int) *line {
	lock := fmt.Sprint(name, waiters)
	l := &line{rig: r, keys: []string{lock, lock + ":lualock:queue{" + lock + "}"}, next: 1}
	r.check(r.script("release").Load(r.conn))
	r.expect(1, "acquire", l.keys, l.token(0), lease)
	for range waiters {
		l.join()
	}
	return l
}

// token is as long as a UUID.
func (*line) token(n int) string { return fmt.Sprintf("%036d", n) }

func (l *line) join() {
	l.expect(0, "acquire", l.keys, l.token(l.next), lease, exclusive, place, "lualock:"+l.token(0), l.token(l.next))
	l.next++
}

func (l *line) handOn() {
	l.expect(1, "release", l.keys, l.token(l.holder))
	l.holder++
}

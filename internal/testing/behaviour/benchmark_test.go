package behaviour_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/uuid"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// BenchmarkPipelineAgainstPool has 64 goroutines take and release a name each:
// through one lualock client, and as SET NX PX and release.lua over a redigo
// pool. Each iteration is one round of both, and it reports the median ratio.
func BenchmarkPipelineAgainstPool(b *testing.B) {
	const goroutines, cycles = 64, 200
	s := redistest.Get(b)
	c := Open(b, s.URL())
	pool := &redis.Pool{MaxIdle: goroutines, Dial: func() (redis.Conn, error) { return redis.Dial("tcp", s.Addr) }}
	defer pool.Close()
	release := redis.NewScript(1, Scripts()["release"])
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	pipelined := func(name string) error {
		l, err := c.Acquire(ctx, name)
		if err != nil {
			return err
		}
		return l.Release()
	}
	pooled := func(name string) error {
		conn, token := pool.Get(), uuid.NewString()
		defer conn.Close()
		_, err := redis.String(conn.Do("SET", name, token, "NX", "PX", 30_000))
		if err == nil {
			_, err = release.Do(conn, name, token)
		}
		return err
	}
	perSecond := func(cycle func(string) error) float64 {
		start := time.Now()
		OK(b, InParallel(goroutines, func(i int) (err error) {
			name := fmt.Sprint("job:", i)
			for n := 0; n < cycles && err == nil; n++ {
				err = cycle(name)
			}
			return err
		}))
		return goroutines * cycles / time.Since(start).Seconds()
	}

	connections := func() int { return strings.Count(s.Do("CLIENT", "LIST").(string), "\n") }
	before := connections()
	perSecond(pipelined)
	b.ReportMetric(float64(connections()-before), "connections")
	perSecond(pooled)
	var ours, ratios []float64
	for i := range b.N {
		ours = append(ours, perSecond(pipelined))
		ratios = append(ratios, ours[i]/perSecond(pooled))
	}
	b.ReportMetric(median(ours), "cycles/s")
	b.ReportMetric(median(ratios), "x-pool")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkGroupAgainstOneName takes 1,000 free names with AcquireAll, and one with TryAcquire,
// over a round trip of 100 ms. The median ratio of their times is the group's round trips.
func BenchmarkGroupAgainstOneName(b *testing.B) {
	for name, deploy := range deployments {
		b.Run(name, func(b *testing.B) {
			d := deploy(b, redistest.TopologyOptions{})
			c := d.open(b, lualock.WithDialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
				p := redistest.NewProxy(b, addr)
				p.SetDelay(50 * time.Millisecond)
				return new(net.Dialer).DialContext(ctx, network, p.Addr)
			}))
			var ratios []float64
			for range 1 + b.N { // the first also connects
				start := time.Now()
				g, err := c.AcquireAll(ctx, accounts(1000))
				OK(b, err)
				between := time.Now()
				l, err := c.TryAcquire(ctx, "one")
				OK(b, err)
				ratios = append(ratios, between.Sub(start).Seconds()/time.Since(between).Seconds())
				OK(b, errors.Join(g.Release(), l.Release()))
			}
			b.ReportMetric(median(ratios[1:]), "round-trips")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

package behaviour_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// elsewhere returns a master that does not have the key.
func elsewhere(cluster *redistest.Cluster, key string) *redistest.Server {
	masters := cluster.Masters()
	return masters[(slices.Index(masters, cluster.MasterOf(key))+1)%len(masters)]
}

// Each of the migrationStages advances a migration that has just begun to a different point.
var migrationStages = map[string]func(m *redistest.Migration, name string){
	"begun":       func(*redistest.Migration, string) {},
	"lock moved":  func(m *redistest.Migration, name string) { m.MoveKeys(name) },
	"queue moved": func(m *redistest.Migration, name string) { m.MoveKeys(name + ":lualock:queue") },
	"all moved":   func(m *redistest.Migration, _ string) { m.MoveKeys() },
	"finished":    func(m *redistest.Migration, _ string) { m.Finish() },
}

type migratingHandOff struct {
	holder, waiter lualock.Option
	flushScripts   bool // a NOSCRIPT reply uses up the ASKING before it
}

// check acquires, renews, hands off and releases locks in a slot whose migration advance has taken to some stage.
func (h migratingHandOff) check(t *testing.T, cluster *redistest.Cluster, advance func(*redistest.Migration, string)) {
	c, name := Open(t, cluster.URL()), "{"+t.Name()+"}"
	l := Acquire(t, c, name, h.holder)
	waiter := Enqueue(ctx, t, c, name, h.waiter)
	m := cluster.BeginMigration(name, elsewhere(cluster, name))
	defer m.Finish()
	advance(m, name)
	flush := func() {
		if h.flushScripts {
			m.From.Do("SCRIPT", "FLUSH")
			m.To.Do("SCRIPT", "FLUSH")
		}
	}

	flush()
	OK(t, l.Extend(ctx, time.Minute))
	_, err := c.TryAcquire(ctx, name)
	Is(t, err, lualock.ErrHeld)
	neighbour, err := c.TryAcquire(ctx, name+" neighbour", h.holder)
	OK(t, err)
	OK(t, neighbour.Release())
	Equal(t, "grants to the waiter", len(waiter), 0)
	flush()
	OK(t, l.Release())
	next := Granted(t, waiter)
	Equal(t, "the holder", Inspect(t, c, name).Holders[0].Token, next.Token())
	flush()
	OK(t, errors.Join(next.Extend(ctx, time.Minute), next.Release()))
	Equal(t, "holders", len(Inspect(t, c, name).Holders), 0)
}

func TestClusterMigrations(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	exclusive, shared, replicated := lualock.WithLabel("exclusive"), lualock.WithShared(), lualock.WithMinReplicas(1)
	for stage, advance := range migrationStages {
		for kind, h := range map[string]migratingHandOff{
			"exclusive to shared":                 {exclusive, shared, false},
			"shared to exclusive":                 {shared, exclusive, false},
			"exclusive, with scripts flushed":     {exclusive, exclusive, true},
			"with a replica, and scripts flushed": {replicated, replicated, true},
		} {
			t.Run(stage+", "+kind, func(t *testing.T) { h.check(t, cluster, advance) })
		}
	}

	t.Run("a fence waits for the migration to end", func(t *testing.T) {
		c := Open(t, cluster.URL(), lualock.WithCommandTimeout(time.Second))
		first := Acquire(t, c, "fenced", lualock.WithFence())
		m := cluster.BeginMigration("fenced", elsewhere(cluster, "fenced"))
		OK(t, first.Release())
		waiter := AcquireLater(ctx, c, "fenced", lualock.WithFence())
		_, err := c.TryAcquire(ctx, "fenced", lualock.WithFence())
		m.Finish()
		Is(t, err, lualock.ErrUnavailable)
		Mentions(t, err, "TRYAGAIN")
		Equal(t, "the fence rose", fenceOf(t, Granted(t, waiter)) > fenceOf(t, first), true)
	})

	t.Run("a reshard under load loses no lock and shows no redirect", func(t *testing.T) {
		c := Open(t, cluster.URL())
		var held []*lualock.Lock
		for _, tag := range onEveryMaster {
			held = append(held, Acquire(t, c, "{"+tag+"}held", lualock.WithTTL(3*time.Second)))
		}
		busy, stop := context.WithCancel(ctx)
		defer stop()
		outcome := make(chan error, 1)
		go func() { outcome <- contend(busy, c, onEveryMaster) }()
		for round := range 5 {
			var moving []*redistest.Migration
			for _, tag := range onEveryMaster {
				moving = append(moving, cluster.BeginMigration(tag, elsewhere(cluster, tag)))
			}
			for i, m := range moving {
				if round == i {
					awaitRenewal(t, held[i])
					m.MoveKeys()
					awaitRenewal(t, held[i])
				}
				m.Finish()
			}
		}
		stop()
		OK(t, Receive(t, outcome))
		for _, l := range held {
			OK(t, context.Cause(l.Context()))
			HeldBy(t, cluster.MasterOf(l.Name()), l)
			OK(t, l.Release())
		}
	})
	locksGo(t, cluster.Masters())
}

// contend has three workers take turns on each name until busy ends, and returns what went wrong.
func contend(busy context.Context, c *lualock.Client, names []string) error {
	inside := make([]sync.Mutex, len(names))
	return InParallel(3*len(names), func(worker int) error {
		i := worker % len(names)
		for {
			l, err := c.Acquire(ctx, names[i], lualock.WithMaxWait(Patience))
			if err != nil {
				return err
			}
			if !inside[i].TryLock() {
				return fmt.Errorf("two hold %q at once", names[i])
			}
			err = l.Extend(ctx, time.Minute)
			inside[i].Unlock()
			if err = errors.Join(err, l.Release()); err != nil || busy.Err() != nil {
				return err
			}
		}
	})
}

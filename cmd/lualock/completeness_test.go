//go:build unix

package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lualock/lualock/internal/cli/keyspace"
	"github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/wire"
)

// disturbed runs a command against srv, and cuts its connection at each SCAN for which when returns true. After the
// first cut, the command's connections go to next.
func disturbed(t *testing.T, srv, next *redistest.Server, when func(scan int64) bool, args ...string) outcome {
	t.Helper()
	proxy := redistest.NewProxy(t, srv.Addr)
	var scans atomic.Int64
	proxy.OnCommand(func(cmd []string) redistest.Action {
		if cmd[0] != "SCAN" || !when(scans.Add(1)) {
			return redistest.Forward
		}
		proxy.Retarget(next.Addr)
		return redistest.CutBefore
	})
	return cli(t, proxy.URL(), append(args, "--json", "lock:*")...)
}

func TestAScanThatMeetsARestartCountsEveryKeyOnce(t *testing.T) {
	srv, restarted := server(t), redistest.Get(t)
	const n = 6000
	leak(srv, n, longAgo)
	leak(restarted, n, longAgo) // another process has the same keys in another order
	third := func(scan int64) bool { return scan == 3 }
	disturbed(t, srv, restarted, third, "audit").expect(t, exitFindings).fields(t, "matched", n, "complete", true)
	disturbed(t, srv, restarted, third, "reap").expect(t, 0).fields(t, "to_delete.count", n, "complete", true)
	wantSame(t, "locks", len(disturbed(t, srv, restarted, third, "list").expect(t, 0).field(t, "locks").([]any)), n)
}

func TestAScanThatKeepsLosingItsConnectionIsCompleteOnlyIfInfoVouchesForTheServer(t *testing.T) {
	srv := server(t)
	const n = 6000
	leak(srv, n, longAgo)
	often := func(scan int64) bool { return scan%3 == 0 }
	disturbed(t, srv, srv, often, "reap").expect(t, exitFailure, "may have missed keys").fields(t, "complete", false)
	disturbed(t, srv, srv, often, "list").expect(t, exitFailure, "may have missed keys").fields(t, "complete", false)
	disturbed(t, srv, srv, often, "audit").expect(t, exitFindings).fields(t, "matched", n, "complete", true)
}

// visitsDuring scans the names, calls upset after the first batch, and counts the visits to each name.
func visitsDuring(t *testing.T, url string, upset func(*wire.Router)) map[string]int {
	t.Helper()
	router, err := (&servers{flagged: []string{url}}).router(context.Background())
	ok(t, err)
	defer router.Close()
	visits, once := map[string]int{}, sync.OnceFunc(func() { upset(router) })
	scan := keyspace.Scan{Reader: keyspace.Reader{Servers: router}, Pattern: keyspace.ParsePattern("lock:*")}
	ok(t, scan.Names(context.Background(), func(names []string) error {
		for _, name := range names {
			visits[name]++
		}
		once()
		return nil
	}))
	return visits
}

func TestAKeyThatMovesToAMasterThatIsDoneIsStillVisited(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	want, keyOn := map[string]int{}, map[string]string{}
	for i := range 30 {
		name := fmt.Sprint("lock:", i)
		master := cluster.MasterOf(name)
		master.Do("SET", name, longAgo)
		want[name], keyOn[master.Addr] = 1, name
	}
	wantSame(t, "visits", visitsDuring(t, cluster.URL(), func(router *wire.Router) {
		layout, err := router.Layout(context.Background())
		ok(t, err)
		cluster.BeginMigration(keyOn[layout.Masters[2]], cluster.MasterOf(keyOn[layout.Masters[0]])).Finish()
	}), want)
}

func TestAScanGoesOnToTheNewMasterAfterAFailover(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t, redistest.TopologyOptions{})
	sentinel.Master().Do("SET", "lock:1", longAgo)
	sentinel.Settle()
	wantSame(t, "visits", visitsDuring(t, sentinel.URL(), func(router *wire.Router) {
		sentinel.Failover()
		master := sentinel.Master()
		master.Do("SET", "lock:only-on-the-new-master", longAgo)
		redistest.Eventually(t, "the router hears of it", func() bool {
			layout, err := router.Layout(context.Background())
			return err == nil && layout.Masters[0] == master.Addr
		})
	}), map[string]int{"lock:1": 1, "lock:only-on-the-new-master": 1})
}

func TestAQueueThatCannotBeReadIsNotTakenForAnEmptyOne(t *testing.T) {
	srv := server(t)
	hold(t, srv.URL(), "job")
	queue(t, srv.URL(), "job")
	srv.Do("ACL", "SETUSER", "narrow", "on", ">secret", "~job", "+@all")
	url := "redis://narrow:secret@" + srv.Addr
	cli(t, url, "status", "job").expect(t, 0).says(t, "Any waiters of this lock are not shown")
	cli(t, url, "list", "--contended", "--json").expect(t, exitFailure, "may lack locks such as job").fields(t, "complete", false)
}

func TestAScanWhoseReaderPausesKeepsItsConnection(t *testing.T) {
	srv := server(t)
	leak(srv, 3000, longAgo)
	proxy := redistest.NewProxy(t, srv.Addr)
	visits := visitsDuring(t, proxy.URL(), func(*wire.Router) {
		before := harness.Count(proxy, "PING")
		redistest.Eventually(t, "pings during the pause", func() bool { return harness.Count(proxy, "PING") > before+1 })
	})
	wantSame(t, "keys", len(visits), 3000)
}

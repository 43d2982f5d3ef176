//go:build unix

package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestScansCoverEveryMasterOfACluster(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	url := cluster.Servers[3].URL() // one node is enough, even a replica
	for i := range 30 {
		name := fmt.Sprint("lock:", i)
		cluster.MasterOf(name).Do("SET", name, longAgo)
	}
	for _, master := range cluster.Masters() {
		if len(master.Keys()) == 0 {
			t.Fatal("a master has no key to find")
		}
	}
	leaked := cluster.Keys()
	hold(t, url, "lock:live")

	cli(t, url, "list", "lock:*").expect(t, 0, append(leaked, "lock:live")...)
	cli(t, url, "audit", "--json", "lock:*").expect(t, 1).fields(t, "matched", 31)
	file := newBackup(t)
	cli(t, url, "reap", "--apply", "--backup", file, "--json", "lock:*").expect(t, 0).fields(t, "deleted", 30)
	wantSame(t, "keys", cluster.Keys(), []string{"lock:live"})
	cli(t, url, "restore", "--json", file).expect(t, 0).fields(t, "restored", 30)
	for _, name := range []string{"busy:a", "busy:b", "busy:c", "busy:d"} {
		hold(t, url, name)
		queue(t, url, name)
	}
	queue(t, url, "busy:d")
	cli(t, url, "list", "--contended").expect(t, 0).matches(t, `\nbusy:d +2 .*\nbusy:a .*\nbusy:b .*\nbusy:c .*\n$`)
	cli(t, url, "run", "--fence", "--min-replicas", "1", "job", "--", "echo", "ran").expect(t, 0, "ran")
}

func TestTheCommandFindsAMasterThroughSentinels(t *testing.T) {
	t.Parallel()
	sentinel := redistest.StartSentinel(t, redistest.TopologyOptions{})
	sentinel.Master().Do("SET", "lock:1", longAgo)
	cli(t, sentinel.URL(), "audit", "lock:*").expect(t, 1, "lock:1")
	queue(t, sentinel.URL(), "lock:1")
	cli(t, sentinel.URL(), "list", "--contended").expect(t, 0, "lock:1")
	cli(t, sentinel.URL(), "run", "--min-replicas", "2", "job", "--", "echo", "ran").expect(t, 0, "ran")
	cli(t, sentinel.URL(), "run", "-n", "--min-replicas", "3", "job", "--", "true").expect(t, exitFailure, "of the 3 replicas")
}

func TestSeveralURLsMakeAQuorum(t *testing.T) {
	a, b := server(t), redistest.Get(t)
	down := redistest.NewProxy(t, a.Addr)
	down.Refuse()
	quorum := func(command string, args ...string) outcome {
		return cli(t, "", slices.Concat([]string{command, "--url", a.URL(), "--url", b.URL(), "--url", down.URL()}, args)...)
	}
	quorum("run", "--min-hold", "1h", "job", "--", "echo", "ran").expect(t, 0, "ran")
	wantSame(t, "keys", [][]string{a.Keys(), b.Keys()}, [][]string{{"job"}, {"job"}})
	quorum("run", "-n", "job", "--", "true").expect(t, 1, "minimum hold")
	quorum("status", "job").expect(t, 0, "released", "lualock revoke --url "+a.URL()+" --url "+b.URL())
	quorum("list", "--contended").expect(t, exitUsage, "waiters poll")
	quorum("run", "--fence", "job", "--", "true").expect(t, exitUsage, "a quorum offers no")
	quorum("status", "--url", a.URL()+"/1", "job").expect(t, exitUsage, "same server")
	quorum("audit", "lock:*").expect(t, exitUsage, "each server in turn")
}

func TestTheCommandWorksThroughTwemproxyButCannotScan(t *testing.T) {
	url := "redis://" + redistest.StartTwemproxy(t, server(t).Addr, redistest.Get(t).Addr)
	cli(t, url, "run", "--fence", "job", "--", "echo", "ran").expect(t, 0, "ran")
	hold(t, url, "job")
	cli(t, url, "status", "job").expect(t, 0, "held")
	cli(t, url, "run", "-n", "job", "--", "true").expect(t, 1)
	cli(t, url, "list", "*").expect(t, exitFailure)
}

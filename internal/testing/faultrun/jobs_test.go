//go:build unix

package faultrun

import (
	"fmt"
	"slices"
	"time"

	"github.com/lualock/lualock"
)

const (
	tinyTTL    = 300 * ms         // is left to run out
	shortTTL   = time.Second      // runs out during most faults
	longTTL    = 4 * time.Second  // outlasts a failover
	defaultTTL = 30 * time.Second // what the library gives a caller who names none

	storeName = "fenced" // the lock that guards the Store
	shelfName = "shelf"  // workers only read it, so the operator can be its one writer

	expiringJob = "expiring"

	// The jobs are slow enough for six configurations to share one core under the race detector. In a soak, the jobs
	// that are marked brisk divide their times for rest and work by this number.
	soakSpeedUp = 10
	crowdNames  = 16
)

// names are the locks by which a fault picks a master. On a new Cluster, each of the three masters has some of them.
var names = []string{"plain", storeName, "pool", "lasting", "book", "revoked", "baton"}

// defaultTTLNames are the names that a hold with no owner can block for longer than a fault lasts.
var defaultTTLNames = []string{"default", "inner", "expiring-inner"}

// rack is a large group. Another job takes its later half, or one name of that, so the group often gets only some at first.
var rack = []string{"rack-0", "rack-1", "rack-2", "rack-3", "rack-4", "rack-5", "rack-6", "rack-7"}

// A job is a loop that every worker runs: rest, acquire, work, release.
type job struct {
	title      string
	ways       []func(*turn) // each turn picks one
	names      []string      // a way that takes one lock takes the first
	guest      string        // the driver that does the job, if it is not the worker's own client
	limit      int           // 0 for an exclusive hold
	ttl        time.Duration
	rest, work time.Duration // at most

	fence     bool
	expires   bool // is not renewed, and holds on until it is lost
	impatient bool // cancels its wait about when the lock might come
	lone      bool // has a client to itself, so its connection is idle when it calls
	brisk     bool // see soakSpeedUp
	revokeIn  int  // the operator revokes one hold in this many, or none if it is 0
}

var (
	single  = []func(*turn){(*turn).do, (*turn).acquire}
	grouped = []func(*turn){(*turn).runGroup, (*turn).acquireGroup}
	either  = slices.Concat(single, grouped)
	anyWay  = []func(*turn){(*turn).do, (*turn).acquire, (*turn).runGroup, (*turn).acquireGroup, (*turn).nest}
)

var allJobs = []job{
	{title: "plain", ways: single, names: []string{"plain"}, ttl: shortTTL, rest: 150 * ms, work: 180 * ms, brisk: true},
	{title: "lone", ways: single, names: []string{"plain"}, ttl: shortTTL, rest: 600 * ms, work: 120 * ms, brisk: true, lone: true},
	{title: "impatient", ways: single, names: []string{"plain"}, ttl: shortTTL, rest: 900 * ms, work: 120 * ms, brisk: true, impatient: true},
	{title: "fenced", ways: single, names: []string{storeName}, ttl: shortTTL, rest: 150 * ms, work: 240 * ms, brisk: true, fence: true, revokeIn: 20},
	{title: "group", ways: grouped, names: []string{"plain", "pool"}, ttl: shortTTL, rest: 2700 * ms, work: 120 * ms, brisk: true},
	{title: "large group", ways: grouped, names: rack, ttl: shortTTL, rest: 2700 * ms, work: 120 * ms, brisk: true},
	{title: "half group", ways: either, names: rack[4:], ttl: shortTTL, rest: 1500 * ms, work: 120 * ms, brisk: true},
	{title: "semaphore", ways: single, names: []string{"pool"}, limit: 2, ttl: shortTTL, rest: 60 * ms, work: 450 * ms, brisk: true, revokeIn: 20},
	{title: "reader", ways: single, names: []string{"book"}, limit: anyNumber, ttl: shortTTL, rest: 150 * ms, work: 300 * ms, brisk: true, revokeIn: 20},
	{title: "writer", ways: single, names: []string{"book"}, ttl: shortTTL, rest: 600 * ms, work: 240 * ms, brisk: true},
	{title: "shelf reader", ways: single, names: []string{shelfName}, limit: anyNumber, ttl: shortTTL, rest: 1000 * ms, work: 400 * ms},
	{title: "default TTL", ways: single, names: []string{"default"}, ttl: defaultTTL, rest: 150 * ms, work: 240 * ms, brisk: true, revokeIn: 20},
	{title: "long", ways: single, names: []string{"lasting"}, ttl: longTTL, rest: 300 * ms, work: longTTL * 2 / 5},
	{title: "revoked", ways: single, names: []string{"revoked"}, ttl: shortTTL, rest: 200 * ms, work: 400 * ms, revokeIn: 2},
	{title: "nested", ways: []func(*turn){(*turn).nest}, names: []string{"outer", "inner"}, ttl: shortTTL, rest: 600 * ms, work: 500 * ms, revokeIn: 20},
	{title: "transfer", ways: []func(*turn){(*turn).transfer}, names: []string{"baton"}, ttl: shortTTL, rest: 600 * ms, work: 300 * ms},
	{title: expiringJob, ways: anyWay, names: []string{"expiring", "expiring-inner"}, ttl: tinyTTL, rest: 1500 * ms, work: tinyTTL, expires: true},
}

// crowd is what a soak adds: quick holds on many names at once, as in a busy service.
// Their commands share writes, so they also cost the least CPU for each hold.
func crowd() (jobs []job) {
	for i := range crowdNames {
		name := fmt.Sprint("crowd ", i)
		jobs = append(jobs, job{title: name, ways: single, names: []string{name}, ttl: shortTTL, rest: ms, work: ms, revokeIn: 500})
	}
	return jobs
}

// needsOneServer reports whether the job uses something that a quorum does not offer.
func (j job) needsOneServer() bool { return j.fence || j.limit > 0 }

func (j job) options() (opts []lualock.Option) {
	if j.ttl != defaultTTL {
		opts = append(opts, lualock.WithTTL(j.ttl))
	}
	if j.fence {
		opts = append(opts, lualock.WithFence())
	}
	if j.expires {
		opts = append(opts, lualock.WithoutRenewal())
	}
	if j.limit == anyNumber {
		opts = append(opts, lualock.WithShared())
	} else if j.limit > 0 {
		opts = append(opts, lualock.WithSemaphore(j.limit))
	}
	return opts
}

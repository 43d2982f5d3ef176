//go:build unix

package faultrun

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/rpc"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock"
)

const (
	ordersEnv = "LUALOCK_FAULTRUN_WORKER"

	shortTTL       = time.Second     // runs out during most faults
	longTTL        = 4 * time.Second // outlasts a failover
	commandTimeout = 750 * time.Millisecond

	storeName = "fenced" // the lock that guards the Store
)

// names are in the slots of all three masters of a new Cluster.
var names = []string{"plain", storeName, "pool", "lasting"}

// A job is a loop that every worker runs: rest, acquire, work, release.
type job struct {
	title      string
	names      []string // several make a group
	limit      int
	fence      bool
	impatient  bool // cancels its wait about when the lock might come
	ttl        time.Duration
	rest, work time.Duration // at most
}

const ms = time.Millisecond

var allJobs = []job{
	{title: "plain", names: []string{"plain"}, limit: 1, ttl: shortTTL, rest: 100 * ms, work: 40 * ms},
	{title: "impatient", names: []string{"plain"}, limit: 1, impatient: true, ttl: shortTTL, rest: 200 * ms, work: 40 * ms},
	{title: "fenced", names: []string{storeName}, limit: 1, fence: true, ttl: shortTTL, rest: 100 * ms, work: 60 * ms},
	{title: "group", names: []string{"plain", "pool"}, limit: 1, ttl: shortTTL, rest: 900 * ms, work: 40 * ms},
	{title: "semaphore", names: []string{"pool"}, limit: 2, ttl: shortTTL, rest: 40 * ms, work: 150 * ms},
	{title: "long", names: []string{"lasting"}, limit: 1, ttl: longTTL, rest: 300 * ms, work: longTTL * 2 / 5},
}

// orders tell a worker process what to do. Its standard output is the journal.
type orders struct {
	Worker   int
	Seed     uint64
	URLs     []string          // several make a quorum
	Proxies  map[string]string // by the server's address
	Replicas int
	Store    string

	Swap *scriptSwap // breaks the library on purpose
}

func (o orders) jobs() []job {
	return slices.DeleteFunc(slices.Clone(allJobs), func(j job) bool { return len(o.URLs) > 1 && (j.fence || j.limit > 1) })
}

func (o orders) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	proxy, ok := o.Proxies[addr]
	if !ok {
		return nil, fmt.Errorf("%s is not a server of this run", addr)
	}
	return new(net.Dialer).DialContext(ctx, network, proxy)
}

func (o orders) open() (*lualock.Client, error) {
	opts := []lualock.ClientOption{lualock.WithCommandTimeout(commandTimeout), lualock.WithLogger(quiet)}
	if o.Replicas > 0 {
		opts = append(opts, lualock.WithDefaults(lualock.WithMinReplicas(o.Replicas)))
	}
	if o.Swap != nil {
		return lualock.New(o.Swap.pool(o), opts...)
	}
	opts = append(opts, lualock.WithDialOptions(redis.DialContextFunc(o.dial)))
	if len(o.URLs) > 1 {
		return lualock.OpenQuorum(o.URLs, opts...)
	}
	return lualock.Open(o.URLs[0], opts...)
}

var quiet = slog.New(slog.NewTextHandler(io.Discard, nil))

// A worker is shared by its jobs, and does not change.
type worker struct {
	id      int
	client  *lualock.Client
	store   *rpc.Client
	journal journal
}

// beWorker runs the jobs until standard input ends, as it also does if the test dies.
func beWorker(text string) error {
	var o orders
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		return err
	}
	client, err := o.open()
	if err != nil {
		return err
	}
	store, err := rpc.Dial("tcp", o.Store)
	if err != nil {
		return err
	}
	w := worker{o.Worker, client, store, journal{os.Stdout}}
	ctx, stop := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	for i, j := range o.jobs() {
		loops.Add(1)
		go func() {
			defer loops.Done()
			for random := rand.New(rand.NewPCG(o.Seed, uint64(i))); ctx.Err() == nil; {
				w.takeTurn(ctx, j, random)
			}
		}()
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	stop()
	loops.Wait()
	return errors.Join(err, client.Close())
}

func (w worker) takeTurn(ctx context.Context, j job, random *rand.Rand) {
	time.Sleep(between(random, 0, j.rest))
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	if j.impatient {
		defer time.AfterFunc(between(random, 0, j.work), cancel).Stop()
	}
	asked := now()
	locks, err := w.acquire(wait, j)
	var witnesses []*witness
	for _, lock := range locks {
		witnesses = append(witnesses, w.journal.witness(lock, hold{Worker: w.id, Job: j.title, Limit: j.limit, TTL: j.ttl, Asked: asked}))
	}
	switch {
	case err == nil:
	case errors.Is(err, context.Canceled) && wait.Err() != nil:
		w.journal.write(entry{Cancelled: true})
		return
	case errors.Is(err, lualock.ErrLost) && len(j.names) > 1:
		return
	default: // a wait with no deadline must ride out every fault
		w.journal.write(entry{Unexpected: err.Error()})
		return
	}

	length := between(random, 0, j.work)
	if random.IntN(100) == 0 {
		length = j.ttl * 6 / 5 // lives on its renewals
	}
	w.work(ctx, witnesses, length)
	for _, witness := range witnesses {
		witness.release()
	}
}

func (w worker) acquire(ctx context.Context, j job) ([]*lualock.Lock, error) {
	opts := []lualock.Option{lualock.WithTTL(j.ttl)}
	if j.fence {
		opts = append(opts, lualock.WithFence())
	}
	if j.limit > 1 {
		opts = append(opts, lualock.WithSemaphore(j.limit))
	}
	if len(j.names) == 1 {
		lock, err := w.client.Acquire(ctx, j.names[0], opts...)
		if err != nil {
			return nil, err
		}
		return []*lualock.Lock{lock}, nil
	}
	group, err := w.client.AcquireAll(ctx, j.names, opts...)
	if err != nil {
		return nil, err
	}
	var locks []*lualock.Lock
	for _, name := range j.names {
		locks = append(locks, group.Lock(name))
	}
	return locks, nil
}

// work writes to the store even if the lock is lost meanwhile: that is what the fence is for.
func (w worker) work(ctx context.Context, witnesses []*witness, length time.Duration) {
	if fence := witnesses[0].Fence; fence != 0 {
		var u Update
		w.callStore("Store.Read", Update{Worker: w.id, Fence: fence}, &u)
		defer w.callStore("Store.Write", u, nil)
	}
	for end := now() + length; now() < end && ctx.Err() == nil; {
		time.Sleep(min(end-now(), 25*ms))
		for _, witness := range witnesses {
			witness.look()
		}
	}
}

func (w worker) callStore(method string, u Update, reply any) {
	if err := w.store.Call(method, u, reply); err != nil {
		panic(err)
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

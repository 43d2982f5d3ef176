//go:build unix

package scenarios

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/worker"
)

// No language could pass this name through as text.
const sharedName = "订单 \x00\xff"

// openEveryClient opens one client of each kind.
func openEveryClient(t *testing.T, to worker.Target) (clients []*client) {
	for _, driver := range []worker.Driver{
		goDriver(t), worker.Python("threads", "newest"), worker.Node("redis"), worker.Python("asyncio", "newest"), worker.Node("ioredis"),
		worker.Java("lettuce", "newest"), worker.Java("jedis", "newest"),
	} {
		driver.Require(t)
		clients = append(clients, openClient(t, driver, to))
	}
	return clients
}

func TestMixedClientsAreServedInArrivalOrder(t *testing.T) {
	t.Parallel()
	server := redistest.Get(t)
	clients := openEveryClient(t, serverAt(server.Addr))
	queue := []call{clients[0].hold(terms{Name: sharedName})}
	for _, c := range append(clients, clients...) {
		queue = append(queue, c.enqueue(server, terms{Name: sharedName, Renew: true}))
	}
	for _, w := range queue {
		token := w.token()
		Equal(t, "the holder", server.Do("GET", sharedName), any(token))
		w.release().succeeds()
	}
	NoKeys(t, server)
}

func TestMixedGoResumesATokenFromAnyClient(t *testing.T) {
	t.Parallel()
	server := redistest.Get(t)
	for _, c := range openEveryClient(t, serverAt(server.Addr)) {
		h := c.hold(terms{Name: sharedName})
		lock, err := Open(t, server.URL()).Resume(context.Background(), sharedName, lualock.Token(h.token()))
		OK(t, err)
		h.release().ends(worker.Lost)
		OK(t, lock.Release())
	}
}

func TestMixedClientsKeepOneExactCounterWhileAClusterReshards(t *testing.T) {
	t.Parallel()
	const migrations, loopsEach = 6, 2
	d := redistest.StartCluster(t, redistest.TopologyOptions{})
	store := redistest.Get(t) // not in the Cluster, so only the lock is under test
	store.Do("SET", "counter", 0)
	clients := openEveryClient(t, clusterAt(d))

	turns := make([]atomic.Int64, len(clients))
	var stop atomic.Bool
	var loops sync.WaitGroup
	for i, c := range clients {
		for range loopsEach {
			loops.Add(1)
			go func() {
				defer loops.Done()
				for !stop.Load() {
					if err := increment(c, store, withoutFence); err != nil {
						t.Errorf("client %d: %v", i, err)
						return
					}
					turns[i].Add(1)
				}
			}()
		}
	}
	stopLoops := sync.OnceFunc(func() {
		stop.Store(true)
		loops.Wait()
	})
	defer stopLoops()
	everyClientCounts := func() {
		for i := range turns {
			before := turns[i].Load()
			redistest.Eventually(t, fmt.Sprint("client ", i, " has a turn"), func() bool { return turns[i].Load() > before || t.Failed() })
		}
	}

	for range migrations {
		everyClientCounts()
		m := d.BeginMigration(sharedName, otherMaster(d, sharedName))
		everyClientCounts()
		m.MoveKeys(sharedName) // the queue stays behind
		everyClientCounts()
		m.Finish()
		d.Settle()
	}
	everyClientCounts()
	stopLoops()

	var total int64
	for i := range turns {
		total += turns[i].Load()
	}
	Equal(t, "the counter", store.Do("GET", "counter"), any(fmt.Sprint(total)))
	t.Logf("%d increments through %d migrations", total, migrations)
}

const withFence, withoutFence = true, false

// increment adds one to the counter in three steps, so two holders at once would lose an update.
// If the hold has a fence, it adds that to the list "fences".
func increment(c *client, store *redistest.Server, fence bool) error {
	h := c.ask(terms{Name: sharedName, Renew: true, Fence: fence, Timeout: within(int(Patience.Milliseconds()))})
	grant := h.Wait()
	if grant.Outcome != worker.Done {
		return fmt.Errorf("acquire ended in %v", grant)
	}
	if fence {
		store.Do("RPUSH", "fences", grant.Fence)
	}
	n, err := strconv.Atoi(store.Do("GET", "counter").(string))
	if a := h.then(worker.Command{Op: "check", Block: 1}).Wait(); !a.Held {
		return fmt.Errorf("the hold is not trusted: %v", a)
	}
	store.Do("SET", "counter", n+1)
	if a := h.release().Wait(); a.Outcome != worker.Done {
		return fmt.Errorf("release ended in %v", a)
	}
	return err
}

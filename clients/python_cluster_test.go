//go:build unix

package clients_test

import (
	"bufio"
	"fmt"
	"os"
	"testing"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// pythonOnCluster starts a program that has locks, and returns once it has printed a line.
// finish closes its input, and wants it to succeed.
func pythonOnCluster(t *testing.T, v version, cluster *redistest.Cluster, program string) (finish func()) {
	t.Helper()
	cmd := python(t, v, "python/src", "-u", "-c", fmt.Sprintf(
		"import sys, threading, lualock, redis\nlocks = lualock.Client(redis.RedisCluster(%s))\n%s",
		pythonAddress(cluster.Servers[0].Addr), program))
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	_, err = bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return func() {
		t.Helper()
		must(t, input.Close())
		must(t, cmd.Wait())
	}
}

func TestPythonKeepsItsOtherHoldsWhileAClusterNodeIsSilent(t *testing.T) {
	onEachVersion(t, func(t *testing.T, v version) {
		cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
		// Otherwise every node refuses all commands while the silent one's replica takes over.
		for _, s := range cluster.Servers {
			s.Do("CONFIG", "SET", "cluster-require-full-coverage", "no")
		}
		silent, other := cluster.MasterOf("job"), "other"
		for cluster.MasterOf(other) == silent {
			other += "+"
		}
		finish := pythonOnCluster(t, v, cluster, fmt.Sprintf(`
import logging; logging.disable()
doomed = [locks.acquire(f"{{job}} {n}", ttl=1).__enter__() for n in range(50)]
with locks.acquire(%q, ttl=1.5) as lock:
    print("holding")
    sys.stdin.read()
    assert not lock.wait_lost(3)`, other))
		silent.Pause()
		defer silent.Resume()
		finish()
	})
}

func TestPythonSubscribesAgainWhenItsClusterNodeIsRemoved(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	finish := pythonOnCluster(t, newest, cluster, `
import logging; logging.disable()
holder = locks.acquire("job", ttl=600)
waiter = threading.Thread(target=lambda: locks.acquire("job").release())
waiter.start()
print("waiting")
sys.stdin.read()
holder.release()
waiter.join()`)
	var home *redistest.Server
	subscribedAtAMaster := func() bool {
		for _, home = range cluster.Masters() {
			if channels, _ := home.Do("PUBSUB", "CHANNELS", "lualock:*").([]any); len(channels) == 1 {
				return true
			}
		}
		return false
	}
	redistest.Eventually(t, "the waiter subscribes", subscribedAtAMaster)
	cluster.Replace(home, cluster.NewNode())
	redistest.Eventually(t, "the subscription moves to a member", subscribedAtAMaster)
	finish()
}

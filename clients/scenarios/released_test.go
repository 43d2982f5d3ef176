//go:build unix

package scenarios

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"

	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
	"github.com/lualock/lualock/internal/testing/release"
	"github.com/lualock/lualock/internal/testing/worker"
)

// A releasedClient is the command line of a program that uses a client of the released commit.
// Its job "turn" adds a label to the list "order" under the lock. Its job "count" does what increment does, several times.
type releasedClient []string

func buildReleasedClients(t *testing.T) []releasedClient {
	python, node := worker.Python("threads", "newest"), worker.Node("redis")
	python.Require(t)
	node.Require(t)

	dir := t.TempDir()
	OK(t, os.CopyFS(dir, release.Source(t)))
	OK(t, os.CopyFS(filepath.Join(dir, "worker"), os.DirFS("testdata")))
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", "go-worker", "./worker")
	build.Dir, build.Env = dir, append(os.Environ(), "GOWORK=off")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the released Go client does not build: %v\n%s", err, out)
	}
	// Only the Redis libraries come from today's installation.
	return []releasedClient{
		{dir + "/go-worker"},
		{"env", "PYTHONPATH=" + dir + "/clients/python/src", python.Args[0], dir + "/clients/python/tests/worker.py"},
		{"env", "NODE_PATH=" + filepath.Dir(node.Needs), "node", dir + "/clients/node/test/worker.js"},
	}
}

// enqueue starts a job, and returns once it is the last waiter. The channel tells how the job ended.
func (c releasedClient) enqueue(t *testing.T, server *redistest.Server, job, argument string) <-chan error {
	ctx, kill := context.WithCancel(context.Background())
	t.Cleanup(kill)
	cmd := exec.CommandContext(ctx, c[0], slices.Concat(c[1:], []string{server.URL(), job, hex.EncodeToString([]byte(sharedName)), argument})...)
	ahead, ended := waiters(server, sharedName), make(chan error, 1)
	go func() {
		out, err := cmd.CombinedOutput()
		if err != nil {
			err = fmt.Errorf("%v: %w\n%s", c, err, out)
		}
		ended <- err
	}()
	redistest.Eventually(t, "the released client has a place", func() bool {
		if len(ended) > 0 {
			t.Fatalf("%v did not wait: %v", c, <-ended)
		}
		return waiters(server, sharedName) > ahead
	})
	return ended
}

func TestMixedReleasedClientsShareALockWithTodays(t *testing.T) {
	t.Parallel()
	released, server := buildReleasedClients(t), redistest.Get(t)
	todays := openEveryClient(t, serverAt(server.Addr))
	takeTurns(t, server, released, todays)
	countTogether(t, server, released, todays)
}

// takeTurns checks that the clients are served in the order of their arrival.
func takeTurns(t *testing.T, server *redistest.Server, released []releasedClient, todays []*client) {
	gate := todays[0].hold(terms{Name: sharedName})
	// Each of today's clients stands between two released ones, so hand-offs go both ways.
	var labels []string
	var ended []<-chan error
	var queue []call
	for i, c := range todays {
		labels = append(labels, fmt.Sprint("released", i), fmt.Sprint("today", i))
		ended = append(ended, released[i%len(released)].enqueue(t, server, "turn", labels[2*i]))
		queue = append(queue, c.enqueue(server, terms{Name: sharedName, Renew: true}))
	}
	labels = append(labels, "last")
	ended = append(ended, released[len(todays)%len(released)].enqueue(t, server, "turn", "last"))

	gate.release().succeeds()
	for i, w := range queue {
		token := w.token()
		Equal(t, "the holder", server.Do("GET", sharedName), any(token))
		server.Do("RPUSH", "order", labels[2*i+1])
		w.release().succeeds()
	}
	for _, result := range ended {
		OK(t, Receive(t, result))
	}
	Equal(t, "the order", fmt.Sprint(server.Do("LRANGE", "order", 0, -1)), fmt.Sprint(labels))
	Equal(t, "the keys", strings.Join(server.Keys(), " "), "order")
}

// countTogether checks that the lock has one holder at a time, and that its fences rise.
func countTogether(t *testing.T, server *redistest.Server, released []releasedClient, todays []*client) {
	const rounds = 20
	server.Do("SET", "counter", 0)
	// The gate keeps the released clients from finishing before today's have begun.
	gate := todays[0].hold(terms{Name: sharedName})
	var ended []<-chan error
	for _, c := range released {
		ended = append(ended, c.enqueue(t, server, "count", strconv.Itoa(rounds)))
	}
	counted := make(chan error, 1)
	go func() {
		counted <- InParallel(len(todays), func(i int) (err error) {
			for n := 0; n < rounds && err == nil; n++ {
				err = increment(todays[i], server, withFence)
			}
			return err
		})
	}()
	everyone := len(released) + len(todays)
	redistest.Eventually(t, "every client waits", func() bool { return waiters(server, sharedName) == everyone })
	gate.release().succeeds()
	for _, result := range append(ended, counted) {
		OK(t, Receive(t, result))
	}

	Equal(t, "the counter", server.Do("GET", "counter"), any(strconv.Itoa(rounds*everyone)))
	texts, err := redis.Strings(server.Do("LRANGE", "fences", 0, -1), nil)
	OK(t, err)
	Equal(t, "the number of fences", len(texts), rounds*everyone)
	var last int64
	for _, text := range texts {
		fence, err := strconv.ParseInt(text, 10, 64)
		if err != nil || fence <= last {
			t.Fatalf("the fence %s follows %d", text, last)
		}
		last = fence
	}
}

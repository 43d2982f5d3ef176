//go:build go1.25

package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
)

// layout is a reply to CLUSTER SLOTS that divides the slots evenly. A shard lists its
// master and its replicas. A node is "host" or "host=id", and its port is 1.
func layout(shards ...string) []any {
	reply := []any{}
	for i, shard := range shards {
		entry := []any{i * slotCount / len(shards), (i+1)*slotCount/len(shards) - 1}
		for _, name := range strings.Fields(shard) {
			host, _, _ := strings.Cut(name, "=")
			entry = append(entry, []any{host, 1, name[strings.Index(name, "=")+1:]})
		}
		reply = append(reply, entry)
	}
	return reply
}

// clusterNode gives the slots as they are at the time, and answers GET with its name.
func clusterNode(name string, slots *[]any) server {
	return func(cmd []string) any {
		switch cmd[0] {
		case "CLUSTER":
			return *slots
		case "SUBSCRIBE":
			return []any{"subscribe", cmd[1], 1}
		}
		return name
	}
}

// startCluster starts the nodes of a layout, and returns the layout for the test to change.
func (w *world) startCluster(shards ...string) *[]any {
	slots := layout(shards...)
	for _, name := range strings.Fields(strings.Join(shards, " ")) {
		host, _, _ := strings.Cut(name, "=")
		w.point(host+":1", clusterNode(name, &slots))
	}
	return &slots
}

// openCluster returns a Router that has made one call, and has read the slots.
func (w *world) openCluster(seeds ...string) *Router {
	r := w.open("", seeds...)
	get(r, false)
	time.Sleep(time.Second)
	return r
}

func mastersOf(r *Router) string {
	addrs, err := r.topology.masters()
	if err != nil {
		return err.Error()
	}
	return strings.Join(addrs, " ")
}

func TestAnIdleClientOutlivesEveryNodeForAFewCommandsAMinute(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		shards := []string{"a", "b", "c"}
		slots := w.startCluster(shards...)
		r := w.openCluster("a:1")
		for i, fresh := range []string{"x", "y", "z"} {
			old := shards[i]
			shards[i] = fresh
			w.point(fresh+":1", clusterNode(fresh, slots))
			w.change(func() { *slots = layout(shards...) })
			w.kill(old + ":1")
			time.Sleep(routineInterval + time.Second)
		}
		expect(t, "the masters", mastersOf(r), "x:1 y:1 z:1")
		dials, commands := w.watch(10 * time.Minute)
		atMost(t, "commands in ten minutes", len(commands), 70)
		expect(t, "dials to the old nodes", dials["a:1"]+dials["b:1"]+dials["c:1"], 0)
		atMost(t, "dials to a new node", dials["x:1"], 1)
		expect(t, "warnings of a lost Cluster", w.logged("slots"), 0)
	})
}

func TestASubscriptionEndsWhenItsNodeIsRemovedAndStaysUp(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		slots := w.startCluster("a b")
		own := layout("a b")
		w.point("a:1", clusterNode("a", &own))
		r := w.openCluster("a:1")
		ended := make(chan error, 1)
		go func() {
			ended <- r.Subscribe(t.Context(), Subscription{Channel: "c", Heartbeat: time.Second, Confirmed: func() bool { return true }})
		}()
		time.Sleep(time.Minute)
		expect(t, "subscriptions that ended early", len(ended), 0)
		w.change(func() { *slots, own = layout("b"), layout() })
		time.Sleep(routineInterval + time.Second)
		expect(t, "subscriptions that ended", len(ended), 1)
		time.Sleep(routineInterval)
		expect(t, "connections", w.connected(), "b:1")
	})
}

func TestANodeThatJoinsAnotherClusterDoesNotTakeTheClientAlong(t *testing.T) {
	for _, seed := range []string{"a:1", "c:1"} {
		for range 20 { // the masters are asked in a random order
			inWorld(t, func(t *testing.T, w *world) {
				slots, own := w.startCluster("a", "b", "c"), layout("a", "b", "c")
				w.point("c:1", clusterNode("c", &own))
				r := w.openCluster(seed)
				w.change(func() { *slots, own = layout("a", "b"), layout("stranger", "c") })
				time.Sleep(routineInterval + time.Second)
				expect(t, "the masters", mastersOf(r), "a:1 b:1")

				w.kill("a:1", "b:1")
				time.Sleep(3 * goneAfter)
				expect(t, "the masters while only the removed node answers", mastersOf(r), "a:1 b:1")
			})
		}
	}
}

func TestAStrangerAtALearntNodesAddressIsNotBelieved(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startCluster("a", "b")
		r := w.openCluster("a:1")
		w.kill("a:1", "b:1")
		w.startCluster("b=other", "stranger")
		time.Sleep(time.Minute)
		expect(t, "the masters", mastersOf(r), "a:1 b:1")
	})
}

func TestAClientOutlivesTheSuddenReplacementOfEveryNode(t *testing.T) {
	t.Run("behind the URL's host name", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			old := w.startCluster("a", "b")
			w.point("name:1", clusterNode("a", old))
			r := w.openCluster("name:1")
			w.point("name:1", clusterNode("x", w.startCluster("x y")))
			w.kill("a:1", "b:1")
			wantReply(t, get(r, false), "x")
		})
	})
	t.Run("under the same names, while the old nodes stay up", func(t *testing.T) {
		inWorld(t, func(t *testing.T, w *world) {
			old := w.startCluster("a b")
			r := w.openCluster("a:1")
			w.change(func() { *old = layout() })
			w.startCluster("a=new b=newer")
			time.Sleep(routineInterval + time.Second)
			wantReply(t, get(r, false), "a=new")
		})
	})
}

func TestALoneNodeIsReachedByTheURLUntilItGrowsIntoACluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		slots := w.startCluster("a")
		w.point("proxy:1", clusterNode("through the proxy", slots))
		r := w.openCluster("proxy:1")
		time.Sleep(time.Minute)
		wantReply(t, get(r, false), "through the proxy")

		w.point("b:1", clusterNode("b", slots))
		w.change(func() { *slots = layout("a b") })
		time.Sleep(routineInterval + time.Second)
		w.change(func() { *slots = layout("b") })
		w.kill("a:1", "proxy:1")
		wantReply(t, get(r, false), "b")
	})
}

func TestANewIDAtTheOtherEndOfAConnectionIsNoReasonToCloseIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		slots := w.startCluster("a")
		w.openCluster("a:1")
		w.change(func() { *slots = layout("a=other") })
		time.Sleep(routineInterval + time.Second)
		expect(t, "connections", w.connected(), "a:1")
	})
}

func TestAServerThatCannotListSlotsIsNotAskedAgainWhileAllIsWell(t *testing.T) {
	for _, refusal := range []redis.Error{"ERR This instance has cluster support disabled", "NOPERM no"} {
		inWorld(t, func(t *testing.T, w *world) {
			w.point("b:1", func([]string) any { return "b" })
			w.point("a:1", func(cmd []string) any {
				if cmd[0] == "GET" && refusal == "NOPERM no" {
					return redis.Error(fmt.Sprint("MOVED ", slotOf("job"), " b:1"))
				}
				return refusal
			})
			w.openCluster("a:1")
			_, commands := w.watch(time.Hour)
			expect(t, "commands", len(commands)+w.logged(""), 0)
		})
	}
}

func TestAConnectionThatARedirectOpenedIsClosedWhenNoLongerUsed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		slots := w.startCluster("a b")
		w.point("importer:1", clusterNode("importer", slots))
		w.point("a:1", func(cmd []string) any {
			if cmd[0] == "GET" {
				return redis.Error("ASK 1 importer:1")
			}
			return *slots
		})
		r := w.open("", "a:1")
		for range 60 {
			wantReply(t, get(r, false), "importer")
			time.Sleep(time.Second)
		}
		w.change(func() { expect(t, "dials while it was in use", w.dials["importer:1"], 1) })
		time.Sleep(2 * routineInterval)
		expect(t, "connections", w.connected(), "a:1")
	})
}

func TestAnUnknownEndpointIsNeverDialled(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		unknown := []any{"?", 1, "b"}
		slots := []any{[]any{0, 0, []any{"a", 1, "a"}}, []any{1, slotCount - 1, unknown}}
		w.point("b:1", clusterNode("b", &slots))
		w.point("a:1", func(cmd []string) any {
			if cmd[0] == "GET" {
				return redis.Error(fmt.Sprint("MOVED ", slotOf("job"), " ?:1"))
			}
			return slots
		})
		r := w.openCluster("a:1")
		err := r.Do(&Request{Key: "job", Command: "GET"}).Err
		expect(t, fmt.Sprint("a call waits for the node: ", err), errors.Is(err, ErrUnavailable) && errors.Is(err, errUnknownNode), true)
		_, err = r.Layout(context.Background())
		expect(t, "a scan is refused", errors.Is(err, errUnknownNode), true)

		w.change(func() { slots[1] = []any{1, slotCount - 1, append(unknown, []any{"ip", "b"})} })
		wantReply(t, get(r, false), "b")
		w.change(func() { expect(t, "dials", w.dials["?:1"], 0) })
	})
}

func TestAClusterOutageIsLoggedOnceAndCostsTheSameForAnyNumberOfCalls(t *testing.T) {
	cost := func(callers int) (dials int) {
		inWorld(t, func(t *testing.T, w *world) {
			w.startCluster("a x", "b y")
			r := w.openCluster("a:1")
			w.kill("a:1", "b:1", "x:1", "y:1")
			var calls sync.WaitGroup
			for range callers {
				calls.Go(func() {
					for range 10 {
						get(r, false)
					}
				})
			}
			byAddr, _ := w.watch(time.Minute)
			calls.Wait()
			for _, n := range byAddr {
				dials += n
			}
			expect(t, "warnings", w.logged("no node gives"), 1)
			w.startCluster("a x", "b y")
			time.Sleep(time.Minute)
			expect(t, "notes of the end", w.logged("slots again"), 1)
			atMost(t, "log lines, with one for each master", w.logged(""), 6)
		})
		return dials
	}
	atMost(t, "dials for 300 callers", cost(300), 2*cost(1))
}

func TestAProxyThatHangsUpOnTheSurveyFailsNoCallAndLogsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.point("proxy:1", func(cmd []string) any {
			if cmd[0] == "CLUSTER" {
				return io.EOF
			}
			return "proxy"
		})
		r := w.open("", "proxy:1")
		for range 100 {
			response := r.Do(&Request{Command: "PING", FailFast: true})
			expect(t, "the error", response.Err, nil)
			expect(t, "an attempt was lost", response.InDoubt(), false)
			time.Sleep(50 * time.Millisecond)
		}
		expect(t, "the masters", mastersOf(r), "proxy:1")
		expect(t, "log lines", w.logged(""), 0)
	})
}

func TestAClientGoesByItsURLOnceMostMastersHaveLongBeenGone(t *testing.T) {
	for name, dead := range map[string][]string{
		"a replica is left": {"a:1", "b:1", "c:1"},
		"a master is left":  {"a:1", "d:1", "b:1"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.point("name:1", clusterNode("a", w.startCluster("a d", "b", "c")))
				r := w.openCluster("name:1")
				w.kill(append(dead, "name:1")...)
				w.point("name:1", clusterNode("x", w.startCluster("x", "y", "z")))
				time.Sleep(goneAfter)
				expect(t, "the masters, while it may be an outage", mastersOf(r), "a:1 b:1 c:1")
				time.Sleep(3 * goneAfter)
				expect(t, "the masters", mastersOf(r), "x:1 y:1 z:1")
			})
		})
	}
}

func TestOneDeadMasterIsNoReasonToLeaveACluster(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.point("name:1", clusterNode("a", w.startCluster("a", "b", "c")))
		r := w.openCluster("name:1")
		w.kill("a:1", "name:1")
		w.point("name:1", clusterNode("x", w.startCluster("x", "y", "z")))
		time.Sleep(10 * goneAfter)
		expect(t, "the masters", mastersOf(r), "a:1 b:1 c:1")
	})
}

func TestAClusterIsFoundAgainAtTheAddressOfASeedThatHadCrashed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		slots := w.startCluster("a d", "b", "c")
		r := w.openCluster("a:1")
		w.kill("a:1")
		w.change(func() { *slots = layout("d", "b", "c") })
		time.Sleep(2 * routineInterval)
		w.kill("b:1", "c:1", "d:1")
		w.startCluster("a=a2", "y", "z")
		time.Sleep(2 * goneAfter)
		expect(t, "the masters", mastersOf(r), "a:1 y:1 z:1")
	})
}

func TestOneServerCanTakeAClustersPlace(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.point("name:1", clusterNode("a", w.startCluster("a", "b", "c")))
		r := w.openCluster("name:1")
		w.kill("a:1", "b:1", "c:1", "name:1")
		w.point("name:1", func([]string) any { return redis.Error("ERR This instance has cluster support disabled") })
		time.Sleep(2 * goneAfter)
		expect(t, "the masters", mastersOf(r), "name:1")
	})
}

func TestAnIdleClientAsksLittleWhileAMasterIsBlackholed(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.startCluster("a", "b", "c")
		r := newRouter(routerConfig{Addrs: []string{"a:1"}, Timeout: 3 * time.Second, Log: w.log, Dial: func(ctx context.Context, addr string) (redis.Conn, error) {
			if addr == "c:1" {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return w.dial(ctx, addr)
		}})
		t.Cleanup(r.Close)
		mastersOf(r)
		_, commands := w.watch(10 * time.Minute)
		atMost(t, "commands a minute", len(commands)/10, 14)
	})
}

func TestSeveralSentinelsInARedisURLAreNamedAsSuch(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, addr := range []string{"a:1", "b:1"} {
			w.point(addr, func([]string) any { return redis.Error("ERR unknown command 'CLUSTER'") })
		}
		err := w.open("", "a:1", "b:1").Do(&Request{Key: "job", Command: "GET"}).Err
		expect(t, "the error names the scheme", strings.Contains(err.Error(), "redis+sentinel://"), true)
	})
}

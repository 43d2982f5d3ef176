package lualock_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/acltest"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const aclPage = "docs/operations.md"

// lifeWithoutWaiting takes a hold through every step but a wait.
func lifeWithoutWaiting(t *testing.T, c *lualock.Client, opts ...lualock.Option) {
	t.Helper()
	l, err := c.TryAcquire(ctx, "lock:a", opts...)
	ok(t, err)
	_, err = c.TryAcquire(ctx, "lock:a")
	is(t, err, lualock.ErrHeld)
	ok(t, l.Extend(ctx, time.Minute))
	equal(t, "the holder", inspect(t, c, "lock:a").Holders[0].Token, l.Token())
	token, err := l.Detach(ctx, time.Minute)
	ok(t, err)
	l, err = c.Resume(ctx, "lock:a", token, opts...)
	ok(t, err)
	ok(t, l.Release())
	ok(t, c.Revoke(ctx, "lock:a", acquire(t, c, "lock:a", opts...).Token()))
	ok(t, acquire(t, c, "lock:b", lualock.WithMinHold(time.Minute)).Release())
}

func TestTheDocumentedACLRulesAreEnoughForEachKindOfHold(t *testing.T) {
	for feature, opts := range map[string][]lualock.Option{
		"basic lock":   nil,
		"fences":       {lualock.WithFence()},
		"shared holds": {lualock.WithSemaphore(2)},
	} {
		t.Run(feature, func(t *testing.T) {
			lifeWithoutWaiting(t, open(t, acltest.User(t, server(t), aclPage, feature)), opts...)
		})
		t.Run(feature+" with a queue", func(t *testing.T) {
			s := server(t)
			c := open(t, acltest.User(t, s, aclPage, feature, "queue and hand-off"))
			first := acquire(t, c, "lock:a")
			second := enqueue(ctx, t, c, "lock:a", opts...)
			third := enqueue(ctx, t, c, "lock:a")
			redistest.Eventually(t, "the client listens", func() bool {
				return len(s.Do("PUBSUB", "CHANNELS", "lualock:*").([]any)) > 0
			})
			ok(t, first.Release())
			ok(t, granted(t, second).Release())
			ok(t, granted(t, third).Release())
			equal(t, "a grant was published", ran(s, "publish"), true)
		})
	}
}

func TestTheDocumentedACLRulesAreEnoughForPing(t *testing.T) {
	ok(t, open(t, acltest.User(t, server(t), aclPage, "Ping")).Ping(ctx))
}

func TestTheDocumentedACLRulesAreEnoughForAnotherDatabase(t *testing.T) {
	lifeWithoutWaiting(t, open(t, acltest.User(t, server(t), aclPage, "a database other than 0")+"/3"))
}

func TestTheDocumentedACLRulesAreEnoughForReplicas(t *testing.T) {
	t.Parallel()
	master := redistest.StartReplicated(t, redistest.TopologyOptions{}).Master
	lifeWithoutWaiting(t, open(t, acltest.User(t, master, aclPage, "replicas")), lualock.WithMinReplicas(1))
}

func TestTheDocumentedACLRulesAreEnoughForAClusterWhoseSlotMoves(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	var url string
	for _, s := range cluster.Servers {
		url = acltest.User(t, s, aclPage, "Cluster")
	}
	c := open(t, url)
	lifeWithoutWaiting(t, c)

	l := acquire(t, c, "lock:a")
	from := cluster.MasterOf("lock:a")
	to := slices.DeleteFunc(cluster.Masters(), func(s *redistest.Server) bool { return s == from })[0]
	move := cluster.BeginMigration("lock:a", to)
	move.MoveKeys()
	ok(t, l.Extend(ctx, time.Minute))
	equal(t, "ASKING was sent", ran(to, "asking"), true)
	move.Finish()
	ok(t, l.Release())
}

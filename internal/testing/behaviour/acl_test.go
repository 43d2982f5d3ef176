package behaviour_test

import (
	"slices"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/acltest"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

const aclPage = "../../../docs/acl.md"

// lifeWithoutWaiting takes a hold through every step but a wait.
func lifeWithoutWaiting(t *testing.T, c *lualock.Client, opts ...lualock.Option) {
	t.Helper()
	l, err := c.TryAcquire(ctx, "lock:a", opts...)
	OK(t, err)
	_, err = c.TryAcquire(ctx, "lock:a")
	Is(t, err, lualock.ErrHeld)
	OK(t, l.Extend(ctx, time.Minute))
	Equal(t, "the holder", Inspect(t, c, "lock:a").Holders[0].Token, l.Token())
	token, err := l.Detach(ctx, time.Minute)
	OK(t, err)
	l, err = c.Resume(ctx, "lock:a", token, opts...)
	OK(t, err)
	OK(t, l.Release())
	OK(t, c.Revoke(ctx, "lock:a", Acquire(t, c, "lock:a", opts...).Token()))
	OK(t, Acquire(t, c, "lock:b", lualock.WithMinHold(time.Minute)).Release())
}

func TestTheDocumentedACLRulesAreEnoughForEachKindOfHold(t *testing.T) {
	for feature, opts := range map[string][]lualock.Option{
		"basic lock":   nil,
		"fences":       {lualock.WithFence()},
		"shared holds": {lualock.WithSemaphore(2)},
	} {
		t.Run(feature, func(t *testing.T) {
			lifeWithoutWaiting(t, Open(t, acltest.User(t, Server(t), aclPage, feature)), opts...)
		})
		t.Run(feature+" with a queue", func(t *testing.T) {
			s := Server(t)
			c := Open(t, acltest.User(t, s, aclPage, feature, "queue and hand-off"))
			first := Acquire(t, c, "lock:a")
			second := Enqueue(ctx, t, c, "lock:a", opts...)
			third := Enqueue(ctx, t, c, "lock:a")
			redistest.Eventually(t, "the client listens", func() bool {
				return len(s.Do("PUBSUB", "CHANNELS", "lualock:*").([]any)) > 0
			})
			OK(t, first.Release())
			OK(t, Granted(t, second).Release())
			OK(t, Granted(t, third).Release())
			Equal(t, "a grant was published", Ran(s, "publish"), true)
		})
	}
}

func TestTheDocumentedACLRulesAreEnoughForPing(t *testing.T) {
	OK(t, Open(t, acltest.User(t, Server(t), aclPage, "Ping")).Ping(ctx))
}

func TestTheDocumentedACLRulesAreEnoughForAnotherDatabase(t *testing.T) {
	lifeWithoutWaiting(t, Open(t, acltest.User(t, Server(t), aclPage, "a database other than 0")+"/3"))
}

func TestTheDocumentedACLRulesAreEnoughForReplicas(t *testing.T) {
	t.Parallel()
	master := redistest.StartReplicated(t, redistest.TopologyOptions{}).Master
	lifeWithoutWaiting(t, Open(t, acltest.User(t, master, aclPage, "replicas")), lualock.WithMinReplicas(1))
}

func TestTheDocumentedACLRulesAreEnoughForAClusterWhoseSlotMoves(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.TopologyOptions{})
	var url string
	for _, s := range cluster.Servers {
		url = acltest.User(t, s, aclPage, "Cluster")
	}
	c := Open(t, url)
	lifeWithoutWaiting(t, c)

	l := Acquire(t, c, "lock:a")
	from := cluster.MasterOf("lock:a")
	to := slices.DeleteFunc(cluster.Masters(), func(s *redistest.Server) bool { return s == from })[0]
	move := cluster.BeginMigration("lock:a", to)
	move.MoveKeys()
	OK(t, l.Extend(ctx, time.Minute))
	Equal(t, "ASKING was sent", Ran(to, "asking"), true)
	move.Finish()
	OK(t, l.Release())
}

func TestARefusalInsideTheScriptDoesNotExcuseARelease(t *testing.T) {
	s := Server(t)
	// This user cannot read the queue, so release.lua fails halfway and is sent again without it.
	s.Do("ACL", "SETUSER", "limited", "on", ">secret", "~*", "+@all", "-@sortedset", "-@hash", "-@list")
	c, other := Open(t, "redis://limited:secret@"+s.Addr), Open(t, s.URL())
	l := Acquire(t, c, "job")
	OK(t, other.Revoke(ctx, "job", l.Token()))
	next := Acquire(t, other, "job")
	waiter := Enqueue(ctx, t, other, "job")

	Is(t, l.Release(), lualock.ErrLost)
	Is(t, c.Revoke(ctx, "job", "made-up"), lualock.ErrLost)
	Equal(t, "the script was refused", len(s.Do("ACL", "LOG").([]any)) > 0, true)
	OK(t, next.Release())
	OK(t, Granted(t, waiter).Release())
}

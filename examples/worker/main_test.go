package main

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/lualock/lualock"
	"github.com/lualock/lualock/internal/testing/copies"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

func TestMain(m *testing.M) {
	copies.Main(m, main, func() error {
		return run(func(ctx context.Context, account uint64) error { return copies.Work(ctx, fmt.Sprint(account)) })
	})
}

const shortLease, stays = "-ttl=2500ms", "the job stays in the queue"

// startWorker starts a copy. Unless the flags say otherwise, its lease does not run out during a test.
func startWorker(t *testing.T, url string, flags ...string) *copies.Copy {
	t.Helper()
	return copies.Start(t, url, append([]string{"-redeliver=100ms", "-ttl=2m"}, flags...)...)
}

// produce runs the producer for account 7.
func produce(t *testing.T, s *redistest.Server) {
	t.Helper()
	copies.StartMain(t, s.URL(), "-submit=7").Exits(0)
}

// atWork returns a worker that is in the middle of account 7's job, and a second one whose jobs end at once.
func atWork(t *testing.T, s *redistest.Server, url string, flags ...string) (first, second *copies.Copy) {
	t.Helper()
	produce(t, s)
	first = startWorker(t, url, flags...)
	first.Await("began 7")
	second = startWorker(t, s.URL())
	second.FinishAll()
	return first, second
}

// receiveHere queues a job and receives it, for a test that calls handle in its own process.
func receiveHere(t *testing.T, s *redistest.Server) (*queue, []byte) {
	t.Helper()
	produce(t, s)
	q := openQueue(s.URL())
	t.Cleanup(func() { _ = q.pool.Close() })
	message, err := q.receive(time.Hour)
	OK(t, err)
	return q, message
}

func queued(s *redistest.Server) int64 { return s.Do("ZCARD", queueKey).(int64) }

func awaitEmptyQueue(t *testing.T, s *redistest.Server) {
	t.Helper()
	redistest.Eventually(t, "the queue is empty", func() bool { return queued(s) == 0 })
}

func TestAWorkerThatIsCutOffLeavesItsJobToAnother(t *testing.T) {
	s := Server(t)
	network := redistest.NewProxy(t, s.Addr)
	first, second := atWork(t, s, network.URL(), shortLease)
	network.Refuse()
	first.Await("interrupted 7")
	second.Await("ended 7")
}

func TestAWorkerWaitsForAnOutageToEnd(t *testing.T) {
	s := Server(t)
	produce(t, s)
	network := redistest.NewProxy(t, s.Addr)
	network.Refuse()
	worker := startWorker(t, network.URL())
	worker.Await("the queue cannot be read")
	network.Heal()
	worker.Await("began 7")
}

func TestAJobThatWasReceivedJustBeforeAnOutageIsDoneAfterIt(t *testing.T) {
	s := Server(t)
	q, message := receiveHere(t, s)
	client, network := Proxied(t, s, lualock.WithCommandTimeout(500*time.Millisecond))
	network.Refuse()
	handled := make(chan error, 1)
	go func() {
		handled <- handle(context.Background(), client, q, message, func(context.Context, uint64) error { return nil })
	}()
	for range 2 { // each takes one command timeout, which is all that a plain Resume would try for
		_, err := client.Inspect(context.Background(), "export:7")
		Is(t, err, lualock.ErrUnavailable)
	}
	network.Heal()
	OK(t, Receive(t, handled))
	Equal(t, "the number of jobs in the queue", queued(s), 0)
}

func TestAKilledWorkersJobIsFinishedByAnother(t *testing.T) {
	s := Server(t)
	first, second := atWork(t, s, s.URL(), shortLease)
	first.Kill()
	second.Await("ended 7")
	awaitEmptyQueue(t, s)
}

func TestAStoppedWorkersJobIsFinishedByAnother(t *testing.T) {
	s := Server(t)
	first, second := atWork(t, s, s.URL())
	first.Stop()
	first.Exits(0)
	second.Await("ended 7")
	awaitEmptyQueue(t, s)
}

func TestAJobThatLosesItsLockStopsAndIsDoneAgain(t *testing.T) {
	s := Server(t)
	produce(t, s)
	worker := startWorker(t, s.URL(), shortLease)
	worker.Await("began 7")
	s.Do("SET", "export:7", "someone else")
	worker.Await("interrupted 7")
	worker.Await(stays)
	other := startWorker(t, s.URL())
	worker.FinishAll()
	other.FinishAll()
	s.Do("DEL", "export:7")
	awaitEmptyQueue(t, s)
	redistest.Eventually(t, "the job has ended", func() bool { return worker.Count("ended 7")+other.Count("ended 7") == 1 })
}

func TestWorkThatIgnoresTheEndOfItsHoldIsNotRecordedAsDone(t *testing.T) {
	s := Server(t)
	q, message := receiveHere(t, s)
	// Close ends a hold's context at once, where a deleted key would take until the next renewal.
	client := Open(t, s.URL())
	err := handle(context.Background(), client, q, message, func(ctx context.Context, _ uint64) error {
		go client.Close()
		Receive(t, ctx.Done())
		return nil
	})
	Is(t, err, lualock.ErrClosed)
	Equal(t, "the keys", fmt.Sprint(s.Keys()), "["+queueKey+"]")
}

func TestAJobThatIsDeliveredTwiceIsDoneOnce(t *testing.T) {
	s := Server(t)
	first, second := atWork(t, s, s.URL())
	second.Await(stays)
	Equal(t, "the number of jobs in the queue", queued(s), 1)
	message := s.Do("ZRANGE", queueKey, 0, 0).([]any)[0]
	first.Finish()
	first.Await("the job is done")
	first.Kill()

	s.Do("ZADD", queueKey, 0, message) // as if the acknowledgement had been lost
	second.Await("the job is done")
	awaitEmptyQueue(t, s)
	second.HasNot("began")
}

func TestAJobWhoseHoldExpiredIsDoneAndDoesNotBlockTheNextHolder(t *testing.T) {
	s := Server(t)
	produce(t, s)
	s.Do("DEL", "export:7")
	produce(t, s) // this job has the lock, and is behind the first in the queue
	worker := startWorker(t, s.URL())
	worker.FinishAll()
	worker.AwaitCount("ended 7", 2)
	awaitEmptyQueue(t, s)
}

func TestAJobThatFailsHangsOrIsUnreadableStaysAndBlocksNoOther(t *testing.T) {
	s := Server(t)
	s.Do("ZADD", queueKey, 0, "not JSON\nforged")
	produce(t, s)
	worker := startWorker(t, s.URL(), "-limit=1s")
	worker.Fail()
	worker.Await("trouble with another lock")
	worker.Await("interrupted 7")
	Equal(t, "the number of jobs in the queue", queued(s), 2)
	worker.FinishAll()
	worker.Await("the job is done")
	worker.Await(`job="not JSON\nforged"`)
	Equal(t, "the number of jobs in the queue", queued(s), 1)
}

func TestTheLockIsNeverFreeBetweenTheProducerAndTheWorker(t *testing.T) {
	s := Server(t)
	produce(t, s)
	refused := copies.StartMain(t, s.URL(), "-submit=7")
	refused.Exits(1)
	refused.Await("held by")

	// A waiter would be handed the lock if it were free for a moment.
	client := Open(t, s.URL())
	Enqueue(Within(t, Patience), t, client, "export:7")
	copies.StartMain(t, s.URL()).Await("exporting account=7")
	Equal(t, "the number of waiters", Inspect(t, client, "export:7").Waiters, 1)
}

func TestAProducerThatCannotSendFreesTheLock(t *testing.T) {
	s := Server(t)
	s.Do("SET", queueKey, "not a queue")
	copies.StartMain(t, s.URL(), "-submit=7").Exits(1)
	Equal(t, "whether the lock is held", slices.Contains(s.Keys(), "export:7"), false)
}

//go:build unix

package fencesql

import (
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
)

// overlap has two holders each append a letter. A reads and pauses, B takes the
// lock and reads, A writes, and B writes. It returns what the writes returned.
func overlap(f *fixture, id int64) (errA, errB error) {
	a := f.hold(id)
	readByA := a.read()
	b := f.hold(id)
	readByB := b.read()
	errA = a.write(readByA + "A")
	errB = b.write(readByB + "B")
	return errA, errB
}

func TestAHolderThatPausesBetweenItsReadAndItsWriteIsRefused(t *testing.T) {
	f := newFixture(t)
	errA, errB := overlap(f, docID)
	wantRefused(t, "A's write", errA)
	OK(t, errB)
	Equal(t, "the body", f.body(docID), "B")

	// A starts again, as the page says, and so both updates arrive.
	OK(t, f.store.edit(f.ctx, f.client, docID, func(body string) string { return body + "A" }))
	Equal(t, "the body", f.body(docID), "BA")
}

// This tests the test above: its steps must expose a recipe that fences only the write.
func TestAPlainSelectLosesAnUpdate(t *testing.T) {
	f := newFixture(t)
	// The condition on $1 is always true. PostgreSQL rejects an unused parameter.
	f.store.readSQL = "SELECT body FROM doc WHERE id = $2 AND $1::bigint IS NOT NULL"
	f.store.writeSQL = "UPDATE doc SET body = $1, fence = $2 WHERE id = $3 AND fence <= $2"
	errA, errB := overlap(f, docID)
	OK(t, errA)
	OK(t, errB)
	Equal(t, "the body after both appends were accepted", f.body(docID), "B")
}

func TestAStaleHolderIsRefusedAtItsRead(t *testing.T) {
	f := newFixture(t)
	a, b := f.hold(docID), f.hold(docID)
	b.read()
	_, err := a.tryRead()
	wantRefused(t, "A's read", err)
	wantRefused(t, "A's write after its refused read", a.write("A"))
	OK(t, b.write("B"))
}

func TestAStalePlainWriteIsRefused(t *testing.T) {
	f := newFixture(t)
	a, b := f.hold(docID), f.hold(docID)
	OK(t, b.write("B"))
	wantRefused(t, "A's write", a.write("A"))
	Equal(t, "the body", f.body(docID), "B")
}

func TestAStaleWriteBeforeTheNextReadIsAcceptedAndKept(t *testing.T) {
	f := newFixture(t)
	var b holder
	err := f.store.edit(f.ctx, f.client, docID, func(body string) string {
		f.redis.Do("DEL", fmt.Sprint("doc:", docID))
		b = f.hold(docID)
		return body + "A"
	})
	Is(t, err, lualock.ErrLost)
	OK(t, b.write(b.read()+"B"))
	Equal(t, "the body", f.body(docID), "AB")
}

func TestOneHoldWritesManyTimesUntilALaterHolderComes(t *testing.T) {
	f := newFixture(t)
	a := f.hold(docID)
	OK(t, a.write(a.read()+"1"))
	OK(t, a.write(a.read()+"2"))
	OK(t, a.write("12")) // a write that changes nothing still counts as a row
	Equal(t, "what B reads", f.hold(docID).read(), "12")
	wantRefused(t, "A's last write", a.write("123"))
	Equal(t, "the body", f.body(docID), "12")
}

func TestAMissingRowIsRefusedUntilItIsCreated(t *testing.T) {
	f := newFixture(t)
	first := f.hold(missingID)
	_, err := first.tryRead()
	wantRefused(t, "the read of a missing row", err)
	wantRefused(t, "the write of a missing row", first.write("first"))

	f.exec(f.recipe.createRow, missingID)
	errA, errB := overlap(f, missingID)
	wantRefused(t, "A's write", errA)
	OK(t, errB)

	// Creating it again resets neither the body nor the fence.
	f.exec(f.recipe.createRow, missingID)
	wantRefused(t, "the first holder's write", first.write("first"))
	Equal(t, "the body", f.body(missingID), "B")
}

func TestDeletingARowForgetsItsFence(t *testing.T) {
	f := newFixture(t)
	a, b := f.hold(docID), f.hold(docID)
	OK(t, b.write("B"))
	f.exec("DELETE FROM doc")
	f.exec(f.recipe.createRow, docID)
	OK(t, a.write("A"))
	Equal(t, "the body", f.body(docID), "A")
}

// Workers add to a counter. On every fifth round a worker loses its lock after
// its read, and writes while the other workers go on. Whether that write is
// accepted depends on the timing, but the counter must be right either way.
func TestAConcurrentCounterCountsEveryAcceptedWrite(t *testing.T) {
	const workers, rounds = 6, 20
	f := newFixture(t)
	f.exec("UPDATE doc SET body = '0'")
	var accepted atomic.Int64

	addOne := func(client *lualock.Client, losesLock bool) error {
		lock, err := client.Acquire(f.ctx, fmt.Sprint("doc:", docID), lualock.WithFence())
		if err != nil {
			return err
		}
		defer func() { _ = lock.Release() }() // ErrLost is expected after Revoke
		fence, _ := lock.Fence()
		body, err := f.store.read(f.ctx, docID, fence)
		if err != nil {
			return err
		}
		count, err := strconv.Atoi(body)
		if err != nil {
			return err
		}
		if losesLock {
			if err := client.Revoke(f.ctx, lock.Name(), lock.Token()); err != nil {
				return err
			}
		}
		err = f.store.write(f.ctx, docID, fence, strconv.Itoa(count+1))
		if err == nil {
			accepted.Add(1)
		}
		if losesLock && errors.Is(err, errRefused) {
			return nil
		}
		return err
	}

	clients := make([]*lualock.Client, workers)
	for i := range clients {
		clients[i] = Open(t, f.redis.URL())
	}
	OK(t, InParallel(workers, func(worker int) error {
		for round := range rounds {
			if err := addOne(clients[worker], round%5 == 0); err != nil {
				return err
			}
		}
		return nil
	}))
	Equal(t, "the counter", f.body(docID), fmt.Sprint(accepted.Load()))
}

func TestAHoldWithoutAFencePassesOnlyOnANewRow(t *testing.T) {
	f := newFixture(t)
	lock := Acquire(t, f.client, fmt.Sprint("doc:", docID))
	fence, ok := lock.Fence()
	Equal(t, "whether the hold has a fence", ok, false)
	OK(t, f.store.write(f.ctx, docID, fence, "unfenced"))
	OK(t, lock.Release())

	f.hold(docID).read()
	wantRefused(t, "the unfenced write", f.store.write(f.ctx, docID, fence, "unfenced"))
}

func TestANullFenceRefusesEveryHolder(t *testing.T) {
	f := newFixture(t)
	f.exec("ALTER TABLE doc ALTER fence DROP NOT NULL")
	f.exec("UPDATE doc SET fence = NULL")
	a := f.hold(docID)
	_, err := a.tryRead()
	wantRefused(t, "the read", err)
	wantRefused(t, "the write", a.write("A"))
}

func TestAFenceDoesNotFitInAnInteger(t *testing.T) {
	f := newFixture(t)
	f.exec("ALTER TABLE doc ALTER fence TYPE integer")
	const outOfRange = "22003"
	wantSQLState(t, "the write", f.hold(docID).write("A"), outOfRange)
}

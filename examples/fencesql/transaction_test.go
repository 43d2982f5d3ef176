//go:build unix

package fencesql

import (
	"database/sql"
	"testing"

	. "github.com/lualock/lualock/internal/testing/harness"
)

func TestARefusalDoesNotAbortATransaction(t *testing.T) {
	f := newFixture(t)
	a, tx := f.hold(docID).begin(sql.LevelReadCommitted)
	f.hold(docID).read()
	_, err := tx.ExecContext(f.ctx, "INSERT INTO doc (id, body) VALUES ($1, 'other write')", missingID)
	OK(t, err)
	wantRefused(t, "A's write", a.write("A"))
	OK(t, tx.Commit())
	Equal(t, "the other row", f.body(missingID), "other write")
}

func TestTheNextReadWaitsForATransactionAndSeesItsWrite(t *testing.T) {
	f := newFixture(t)
	a, txA := f.hold(docID).begin(sql.LevelReadCommitted)
	readByA := a.read()
	b, txB := f.hold(docID).begin(sql.LevelReadCommitted)
	pending := b.startBlockedRead()
	OK(t, a.write(readByA+"A"))
	OK(t, txA.Commit())

	readByB := Receive(t, pending)
	OK(t, readByB.err)
	OK(t, b.write(readByB.body+"B"))
	OK(t, txB.Commit())
	Equal(t, "the body", f.body(docID), "AB")
}

func TestAStaleReadThatWaitedForATransactionIsRefused(t *testing.T) {
	f := newFixture(t)
	a := f.hold(docID)
	b, tx := f.hold(docID).begin(sql.LevelReadCommitted)
	b.read()
	pending := a.startBlockedRead()
	OK(t, tx.Commit())
	wantRefused(t, "A's read", Receive(t, pending).err)
}

func TestAtStricterIsolationTheReadThatWaitedMustRunAgain(t *testing.T) {
	for _, level := range []sql.IsolationLevel{sql.LevelRepeatableRead, sql.LevelSerializable} {
		t.Run(level.String(), func(t *testing.T) {
			f := newFixture(t)
			a, txA := f.hold(docID).begin(level)
			readByA := a.read()
			b, txB := f.hold(docID).begin(level)
			pending := b.startBlockedRead()
			OK(t, a.write(readByA+"A"))
			OK(t, txA.Commit())

			wantSQLState(t, "B's read", Receive(t, pending).err, "40001")
			OK(t, txB.Rollback())
			b, txB = b.begin(level)
			OK(t, b.write(b.read()+"B"))
			OK(t, txB.Commit())
			Equal(t, "the body", f.body(docID), "AB")
		})
	}
}

func TestTheIdleTimeoutEndsAPausedHoldersTransaction(t *testing.T) {
	f := newFixture(t)
	a, tx := f.hold(docID).begin(sql.LevelReadCommitted)
	OK(t, a.write(a.read()+"A"))
	pending := f.hold(docID).startBlockedRead()

	// The timeout is set last, so that it cannot end an earlier step on a slow machine.
	_, err := tx.ExecContext(f.ctx, "SET idle_in_transaction_session_timeout = '10ms'")
	OK(t, err)
	Equal(t, "B's read", Receive(t, pending), readResult{body: ""})
	if tx.Commit() == nil {
		t.Fatal("A committed after the timeout")
	}
	Equal(t, "the body", f.body(docID), "")
}

func TestARollbackUndoesTheRaisedFence(t *testing.T) {
	f := newFixture(t)
	a := f.hold(docID)
	b, tx := f.hold(docID).begin(sql.LevelReadCommitted)
	Equal(t, "what B reads", b.read(), "")
	OK(t, tx.Rollback())
	OK(t, a.write("A"))
	Equal(t, "the body", f.body(docID), "A")
}

//go:build unix

package fencesql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/lib/pq"

	"github.com/lualock/lualock"
	. "github.com/lualock/lualock/internal/testing/harness"
	"github.com/lualock/lualock/internal/testing/redistest"
)

// The table starts with one row, whose body is empty. It lacks the other.
const (
	docID     = 7
	missingID = 8
)

// A fixture is one test's table and Redis server.
type fixture struct {
	t      *testing.T
	ctx    context.Context
	recipe recipe
	db     *sql.DB
	store  store
	redis  *redistest.Server
	client *lualock.Client
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, redis: Server(t), db: newSchema(t), recipe: printedRecipe(t)}
	f.ctx = Within(t, 2*Patience)
	f.client = Open(t, f.redis.URL())
	f.store = store{db: f.db, readSQL: f.recipe.read, writeSQL: f.recipe.write}
	f.exec("CREATE TABLE doc (id bigint PRIMARY KEY, body text NOT NULL)")
	f.exec("INSERT INTO doc VALUES ($1, '')", docID)
	f.exec(f.recipe.addColumn)
	return f
}

func (f *fixture) exec(statement string, args ...any) {
	f.t.Helper()
	_, err := f.db.ExecContext(f.ctx, statement, args...)
	OK(f.t, err)
}

// body returns what is committed, and leaves the fence alone.
func (f *fixture) body(id int64) (body string) {
	f.t.Helper()
	OK(f.t, f.db.QueryRowContext(f.ctx, "SELECT body FROM doc WHERE id = $1", id).Scan(&body))
	return body
}

// A holder has taken a row's lock. Like a paused process, it never renews and
// never notices that its lease has ended, so only the fence can stop it.
type holder struct {
	*fixture
	store     store
	id, fence int64
}

// hold waits for the last holder's lease to run out, and takes the lock. The
// tests call each holder's steps in turn, so timing cannot change their order.
func (f *fixture) hold(id int64) holder {
	f.t.Helper()
	lock := Acquire(f.t, f.client, fmt.Sprint("doc:", id),
		lualock.WithFence(), lualock.WithTTL(500*time.Millisecond), lualock.WithoutRenewal())
	fence, _ := lock.Fence()
	return holder{fixture: f, store: f.store, id: id, fence: fence}
}

func (h holder) tryRead() (string, error) { return h.store.read(h.ctx, h.id, h.fence) }
func (h holder) write(body string) error  { return h.store.write(h.ctx, h.id, h.fence, body) }

func (h holder) read() string {
	h.t.Helper()
	body, err := h.tryRead()
	OK(h.t, err)
	return body
}

// begin returns the same holder inside a new transaction.
func (h holder) begin(level sql.IsolationLevel) (holder, *sql.Tx) {
	h.t.Helper()
	tx, err := h.db.BeginTx(h.ctx, &sql.TxOptions{Isolation: level})
	OK(h.t, err)
	h.t.Cleanup(func() { _ = tx.Rollback() }) // most tests have ended it already
	h.store.db = tx
	return h, tx
}

type readResult struct {
	body string
	err  error
}

// startBlockedRead starts a read, and returns once PostgreSQL reports that the
// read waits for another transaction.
func (h holder) startBlockedRead() <-chan readResult {
	h.t.Helper()
	done := make(chan readResult, 1)
	go func() {
		body, err := h.tryRead()
		done <- readResult{body, err}
	}()
	redistest.Eventually(h.t, "the read waits for the row", func() (waits bool) {
		if len(done) > 0 {
			h.t.Fatalf("the read did not wait for the row: %+v", <-done)
		}
		OK(h.t, h.db.QueryRowContext(h.ctx, `SELECT count(*) > 0 FROM pg_stat_activity
			WHERE application_name = current_setting('application_name') AND wait_event_type = 'Lock'`).Scan(&waits))
		return waits
	})
	return done
}

func wantRefused(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, errRefused) {
		t.Fatalf("%s returned %v, want a refusal", what, err)
	}
}

func wantSQLState(t *testing.T, what string, err error, state string) {
	t.Helper()
	var failure *pq.Error
	if !errors.As(err, &failure) || failure.SQLState() != state {
		t.Fatalf("%s returned %v, want SQLSTATE %s", what, err, state)
	}
}

// Package fencesql is the Go code of docs/fences.md. Its tests run that code,
// and the SQL that the page prints, on PostgreSQL. It is a module of its own,
// so that the library does not depend on a database driver.
package fencesql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/lualock/lualock"
)

var errRefused = errors.New("the fence is stale, or the row does not exist")

type store struct {
	db interface { // a *sql.DB or a *sql.Tx
		QueryRowContext(context.Context, string, ...any) *sql.Row
		ExecContext(context.Context, string, ...any) (sql.Result, error)
	}
	readSQL, writeSQL string // the fenced read and the fenced write
}

func (s store) read(ctx context.Context, id, fence int64) (body string, err error) {
	err = s.db.QueryRowContext(ctx, s.readSQL, fence, id).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return "", errRefused
	}
	return body, err
}

func (s store) write(ctx context.Context, id, fence int64, body string) error {
	result, err := s.db.ExecContext(ctx, s.writeSQL, body, fence, id)
	if err != nil {
		return err
	}
	rows, err := result.RowsAffected()
	if err == nil && rows == 0 {
		return errRefused
	}
	return err
}

func (s store) edit(ctx context.Context, client *lualock.Client, id int64, change func(string) string) error {
	return client.Do(ctx, fmt.Sprint("doc:", id), func(ctx context.Context, lock *lualock.Lock) error {
		fence, _ := lock.Fence()
		body, err := s.read(ctx, id, fence)
		if err != nil {
			return err
		}
		return s.write(ctx, id, fence, change(body))
	}, lualock.WithFence())
}

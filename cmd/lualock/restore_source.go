package main

import (
	"context"
	"io"
	"os"

	"github.com/lualock/lualock/internal/cli/backup"
)

// checkedBackup is a backup that has been read to its end once, and is ready to be read again.
type checkedBackup struct {
	*os.File
	backup.Contents
	isCopy bool
}

// checkBackup reads and checks a whole backup. Opening or reading a pipe cannot be interrupted, so that happens on
// another goroutine, and checkBackup returns as soon as ctx ends.
func checkBackup(ctx context.Context, path string) (*checkedBackup, error) {
	b, done := new(checkedBackup), make(chan error, 1)
	go func() { done <- b.load(path) }()
	select {
	case err := <-done:
		if err != nil {
			b.close()
			return nil, err
		}
		return b, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// load opens the backup and checks it. A pipe can be read only once, so load copies it to a private temporary file.
func (b *checkedBackup) load(path string) (err error) {
	if b.File, err = os.Open(path); path == "-" && os.IsNotExist(err) {
		b.File = os.Stdin
	} else if err != nil {
		return err
	}
	info, err := b.Stat()
	if err != nil {
		return err
	}
	source := io.Reader(b.File)
	if !info.Mode().IsRegular() {
		if b.File, err = os.CreateTemp("", "lualock-restore-"); err != nil {
			return err
		}
		b.isCopy = true
		_ = os.Remove(b.Name()) // on Unix the open file stays usable, and even a crash leaves nothing behind
		source = io.TeeReader(source, b.File)
	}
	if b.Contents, err = backup.Read(source, func(backup.Change) error { return nil }); err == nil {
		_, err = b.Seek(0, io.SeekStart)
	}
	return err
}

func (b *checkedBackup) close() {
	_ = b.Close() // nothing that matters was written
	if b.isCopy {
		_ = os.Remove(b.Name())
	}
}

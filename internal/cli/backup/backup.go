// Package backup writes down what reap is about to change, and undoes it.
//
// A backup is JSON Lines: a header, and then a record for each key.
package backup

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/lualock/lualock/internal/cli/text"
)

const (
	formatName    = "lualock-backup"
	formatVersion = 1
)

// Origin says which run of reap wrote a backup.
type Origin struct {
	Created string     `json:"created"` // text and not a time, so that a change of its format cannot fail a restore
	Server  string     `json:"server"`  // a URL without its password
	Pattern text.Bytes `json:"pattern"`
}

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Origin
}

// Change is what reap does to one string that has no TTL.
type Change struct {
	Key       string
	Value     string // only the start of it, if Length is greater
	Length    int
	ExpiresAt int64 // the expiry that it is given, in epoch ms, or 0 if it is deleted
}

// record is a Change as it stands in the file.
type record struct {
	Action      string      `json:"action"`
	Key         *text.Bytes `json:"key"`
	Value       *text.Bytes `json:"value,omitempty"`
	ValuePrefix *text.Bytes `json:"value_prefix,omitempty"`
	ValueLength int         `json:"value_length,omitempty"`
	ExpiresAtMS int64       `json:"expires_at_ms,omitempty"`
}

func (c Change) record() record {
	key, value := text.Bytes(c.Key), text.Bytes(c.Value)
	r := record{Action: "delete", Key: &key, Value: &value, ExpiresAtMS: c.ExpiresAt}
	if c.ExpiresAt != 0 {
		r.Action = "expire"
	}
	if c.Length > len(c.Value) {
		r.Value, r.ValuePrefix, r.ValueLength = nil, &value, c.Length
	}
	return r
}

func (r record) change() (Change, error) {
	switch {
	case r.Action != "delete" && r.Action != "expire":
		return Change{}, errors.New(`"action" must be "delete" or "expire"`)
	case r.Key == nil:
		return Change{}, errors.New(`"key" is missing`)
	case r.ExpiresAtMS < 0 || (r.Action == "expire") != (r.ExpiresAtMS > 0):
		return Change{}, errors.New(`"expire", and only that action, needs a positive "expires_at_ms"`)
	case r.Value != nil && r.ValuePrefix == nil:
		return Change{string(*r.Key), string(*r.Value), len(*r.Value), r.ExpiresAtMS}, nil
	case r.Action == "expire" && r.Value == nil && r.ValuePrefix != nil && *r.ValuePrefix != "" && r.ValueLength > len(*r.ValuePrefix):
		return Change{string(*r.Key), string(*r.ValuePrefix), r.ValueLength, r.ExpiresAtMS}, nil
	default:
		return Change{}, errors.New(`want "value" or, with "expire", a "value_prefix" and a greater "value_length"`)
	}
}

// Writer adds to a backup. It is not safe for concurrent use.
type Writer struct {
	file    *os.File
	buffer  *bufio.Writer
	encoder *json.Encoder
	needed  bool // a change was saved and may have been made, so the file must be kept
	removed bool
}

// Create starts a backup that only its owner can read. It fails if path exists.
//
// If a write fails before any change is saved, here or in Append, the file is removed.
// It would undo nothing, and its name would block the next try.
func Create(path string, origin Origin) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	buffer := bufio.NewWriter(file)
	w := &Writer{file: file, buffer: buffer, encoder: json.NewEncoder(buffer)}
	if err := cmp.Or(w.encoder.Encode(header{formatName, formatVersion, origin}), w.write(nil), syncDir(filepath.Dir(path))); err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

// syncDir makes the file's name survive a crash, as Sync does its content.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory cannot be synced there
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Append returns nil once the changes are on the disk.
func (w *Writer) Append(changes []Change) error {
	err := w.write(changes)
	if err != nil && !w.needed {
		w.remove()
	}
	w.needed = w.needed || err == nil && len(changes) > 0
	return err
}

// Exists reports false once the file has been removed.
func (w *Writer) Exists() bool { return !w.removed }

func (w *Writer) remove() {
	_ = w.file.Close() // Windows cannot remove an open file
	w.removed = os.Remove(w.file.Name()) == nil
}

func (w *Writer) write(changes []Change) error {
	for _, change := range changes {
		if err := w.encoder.Encode(change.record()); err != nil {
			return err
		}
	}
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	return w.file.Sync()
}

// Close closes the file. A failure loses no data, since Append has already synced it.
func (w *Writer) Close() error { return w.file.Close() }

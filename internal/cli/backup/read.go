package backup

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

// Contents describes a backup that has been read to its end.
type Contents struct {
	Origin
	Changes int
	CutLine int // the number of an unfinished last line, or 0
}

var errNotBackup = errors.New("this is not the header of a lualock backup, in UTF-8")

// Read calls visit for each change in turn. An error about the file's content names the line. An unfinished last line
// is not an error, because reap does not change a key until its whole line is on disk.
func Read(file io.Reader, visit func(Change) error) (Contents, error) {
	var c Contents
	lines, started := bufio.NewReader(file), false
	for number, atEnd := 1, false; !atEnd; number++ {
		line, err := lines.ReadBytes('\n')
		if atEnd = errors.Is(err, io.EOF); err != nil && !atEnd {
			return c, err
		}
		// A crash can leave zeros where the last write should be.
		line = bytes.Trim(bytes.TrimPrefix(line, []byte("\ufeff")), " \t\r\n\x00")
		switch {
		case len(line) == 0:
		case c.CutLine != 0:
			return c, fmt.Errorf("line %d: it is unfinished, and yet not the last", c.CutLine)
		case unfinished(line) && (started || startsHeader(string(line))):
			c.CutLine = number
		case !started:
			if c.Origin, err = parseHeader(line); err != nil {
				return c, fmt.Errorf("line %d: %w", number, err)
			}
			started = true
		default:
			change, err := parseChange(line)
			if err != nil {
				return c, fmt.Errorf("line %d: %w", number, err)
			}
			c.Changes++
			if err := visit(change); err != nil {
				return c, err
			}
		}
	}
	if !started && c.CutLine == 0 {
		c.CutLine = 1
	}
	return c, nil
}

func unfinished(line []byte) bool {
	return !json.Valid(line) && errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(new(any)), io.ErrUnexpectedEOF)
}

func startsHeader(line string) bool {
	const start = `{"format":"` + formatName + `"`
	return strings.HasPrefix(line, start) || strings.HasPrefix(start, line)
}

func parseHeader(line []byte) (Origin, error) {
	// Check the format and the version first, because another version may give the other fields different types.
	var format struct {
		Format  string
		Version json.RawMessage
	}
	if json.Unmarshal(line, &format) != nil || format.Format != formatName || format.Version == nil {
		return Origin{}, errNotBackup
	}
	if string(format.Version) != fmt.Sprint(formatVersion) {
		return Origin{}, fmt.Errorf("the format version is %s, and this lualock reads only version %d", format.Version, formatVersion)
	}
	var h header
	err := json.Unmarshal(line, &h)
	return h.Origin, err
}

func parseChange(line []byte) (Change, error) {
	if !utf8.Valid(line) {
		return Change{}, errors.New("it is not UTF-8") // the JSON decoder would silently change the name
	}
	var r record
	if err := json.Unmarshal(line, &r); err != nil {
		return Change{}, err
	}
	return r.change()
}

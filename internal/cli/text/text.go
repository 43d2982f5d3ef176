// Package text shows bytes from a server safely in a terminal and in JSON.
package text

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Bytes is a name or a value. In JSON it is a string if it is UTF-8, and
// otherwise {"base64": "..."}.
type Bytes string

type encoded struct {
	Base64 []byte `json:"base64"`
}

// String returns b as it is if that is unambiguous, and otherwise as a quoted Go string.
func (b Bytes) String() string {
	quoted := strconv.Quote(string(b))
	if len(quoted) == len(b)+2 && b != "" && !strings.Contains(quoted, " ") {
		return string(b)
	}
	return quoted
}

// Cut is like String, but shows at most the first limit bytes. It adds a remark if it has left any out.
func (b Bytes) Cut(limit int) string {
	if len(b) <= limit {
		return b.String()
	}
	// Cut between two characters, since half of one would be shown as escapes.
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(b[limit]); back++ {
		limit--
	}
	return strconv.Quote(string(b[:limit])) + "... (cut short)"
}

// MarshalJSON implements json.Marshaler.
func (b Bytes) MarshalJSON() ([]byte, error) {
	if !utf8.ValidString(string(b)) {
		return json.Marshal(encoded{[]byte(b)})
	}
	quoted, err := json.Marshal(string(b))
	// JSON is read in terminals too, and encoding/json escapes few control characters.
	escaped := make([]byte, 0, len(quoted))
	for _, r := range string(quoted) {
		if unicode.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped, err
}

// UnmarshalJSON implements json.Unmarshaler.
func (b *Bytes) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(b))
	}
	var e encoded
	if err := json.Unmarshal(data, &e); err != nil || e.Base64 == nil {
		return errors.New(`want a string or {"base64": "..."}`)
	}
	*b = Bytes(e.Base64)
	return nil
}

// Line turns a message into one line with no control characters, so that text from a server cannot send commands to a terminal.
func Line(message string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsPrint(r):
			return r
		default:
			return utf8.RuneError
		}
	}, strings.TrimSpace(message))
}

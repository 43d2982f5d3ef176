package redistest

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
)

// appendReply reads one whole RESP2 reply, and appends its bytes to raw.
func appendReply(raw []byte, from *bufio.Reader) ([]byte, error) {
	line, err := from.ReadBytes('\n')
	raw = append(raw, line...)
	if err != nil || line[0] != '$' && line[0] != '*' {
		return raw, err
	}
	n, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	if err != nil || n < 0 { // a negative length is a null
		return raw, err
	}
	if line[0] == '$' {
		text := make([]byte, n+len("\r\n"))
		_, err = io.ReadFull(from, text)
		return append(raw, text...), err
	}
	for ; n > 0 && err == nil; n-- {
		raw, err = appendReply(raw, from)
	}
	return raw, err
}

package redistest

import (
	"bufio"
	"bytes"
	"io"
	"strconv"
	"strings"
)

// appendReply reads one whole RESP2 or RESP3 reply, and appends its bytes to raw.
func appendReply(raw []byte, from *bufio.Reader) ([]byte, error) {
	line, err := from.ReadBytes('\n')
	raw = append(raw, line...)
	isText := err == nil && strings.IndexByte("$=!", line[0]) >= 0
	if err != nil || !isText && strings.IndexByte("*~>%", line[0]) < 0 {
		return raw, err
	}
	n, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
	if err != nil || n < 0 { // a negative length is a null
		return raw, err
	}
	if isText {
		text := make([]byte, n+len("\r\n"))
		_, err = io.ReadFull(from, text)
		return append(raw, text...), err
	}
	if line[0] == '%' {
		n *= 2 // a map has a key and a value for each entry
	}
	for ; n > 0 && err == nil; n-- {
		raw, err = appendReply(raw, from)
	}
	return raw, err
}

package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"github.com/gomodule/redigo/redis"
)

// logInDirect is logIn for a connection that lone callers can use themselves. opened must already include any TLS,
// so that the peekingConn sees replies in plain text. A read that times out in the middle of a TLS record does no
// harm: the next read continues from there.
func logInDirect(ctx context.Context, opened net.Conn, options []redis.DialOption) (redis.Conn, error) {
	socket := &peekingConn{opened, bufio.NewReader(opened)}
	conn, err := logIn(ctx, socket, options)
	if err != nil {
		return nil, err
	}
	return directConn{conn.(redigoConn), socket}, nil
}

// redigoConn is all that redigo's own connection can do.
type redigoConn interface {
	redis.ConnWithTimeout
	redis.ConnWithContext
}

type directConn struct {
	redigoConn
	socket *peekingConn
}

// peekingConn is the socket below redigo. It lets us look at a reply before redigo reads it.
type peekingConn struct {
	net.Conn
	buffer *bufio.Reader
}

func (c *peekingConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

// Write hides the error if the server has hung up, and leaves it to the reader to notice. After a failed write
// redigo closes the socket, and we would lose the error in which the server said why it hung up.
func (c *peekingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return len(p), nil
	}
	return n, err
}

// awaitWholeReply waits up to directTimeout for data, and reports whether a whole reply can now be read without
// blocking. It recognises only a single line or a short array of lines, and reports false for anything else. It
// also reports false after a read error, and leaves that error for the reader goroutine to find.
func (c *peekingConn) awaitWholeReply() bool {
	_ = c.SetReadDeadline(time.Now().Add(directTimeout))
	if _, err := c.buffer.Peek(1); err != nil {
		return false
	}
	reply, _ := c.buffer.Peek(c.buffer.Buffered())
	lines := bytes.Count(reply, []byte("\n"))
	switch {
	case bytes.IndexByte(reply, '$') >= 0, bytes.LastIndexByte(reply, '*') > 0:
		return false
	case reply[0] == '*':
		return lines > 1 && reply[2] == '\r' && lines > int(reply[1]-'0')
	default:
		return lines > 0
	}
}

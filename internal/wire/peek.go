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

// logInDirect is logIn for a connection that lone callers can use themselves.
// TLS must be below it, so that it sees replies in plain text. A read that times
// out in the middle of a TLS record does no harm: the next read goes on from there.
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

// Write leaves it to the reader to report that the server has hung up. redigo closes
// the socket after a failed write, and with it goes what the server said about why.
func (c *peekingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		return len(p), nil
	}
	return n, err
}

// awaitWholeReply reports whether a whole reply can now be read without blocking.
// It recognises only a single line or a short array of lines, and reports false
// for anything else. It also reports false after a fault, which the reader then meets.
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

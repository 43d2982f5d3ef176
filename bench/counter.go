//go:build linux

package main

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
)

// commandCounter counts what clients send. The server's own count would
// include the commands that scripts run.
type commandCounter struct{ atomic.Int64 }

func (c *commandCounter) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return countedConn{conn.(*net.TCPConn), c}, nil
}

type countedConn struct {
	*net.TCPConn
	counter *commandCounter
}

func (c countedConn) Write(p []byte) (int, error) {
	commands := bytes.Count(p, []byte("\r\n*"))
	if bytes.HasPrefix(p, []byte("*")) {
		commands++
	}
	c.counter.Add(int64(commands))
	return c.TCPConn.Write(p)
}

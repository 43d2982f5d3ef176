package wire

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/gomodule/redigo/redis"
)

// inProcess maps the path of a unix URL to the function that connects to it. It is empty outside tests.
var inProcess sync.Map

// ServeInProcess makes Open reach unix://path through connect, and not through a socket, until stop is called.
//
// It is for a test's server in a testing/synctest bubble, whose clock stands still while a goroutine
// reads from a socket. Code under test may be given nothing but a URL, so the URL has to lead there.
func ServeInProcess(path string, connect func() net.Conn) (stop func()) {
	inProcess.Store(path, connect)
	return func() { inProcess.Delete(path) }
}

// forInProcess returns the options unchanged, unless target is served in this process. It then
// replaces any dial function of the user's, since that would look for a socket that does not exist.
func (o Options) forInProcess(target Endpoint) Options {
	if target.Network != "unix" {
		return o
	}
	connect, found := inProcess.Load(target.Addrs[0])
	if !found {
		return o
	}
	o.Dialer = func(context.Context, string, string) (net.Conn, error) { return connect.(func() net.Conn)(), nil }
	if len(o.DialOptions) > 0 {
		o.DialOptions = append(slices.Clip(o.DialOptions), redis.DialContextFunc(o.Dialer))
	}
	return o
}

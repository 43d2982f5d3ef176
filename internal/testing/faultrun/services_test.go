//go:build unix

package faultrun

import (
	"net"
	"net/rpc"
	"testing"
)

// serve lets the workers call the services' methods, and returns the address for that.
func serve(t *testing.T, services ...any) string {
	server := rpc.NewServer()
	for _, service := range services {
		must(t, server.Register(service))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go server.ServeConn(conn)
		}
	}()
	return listener.Addr().String()
}

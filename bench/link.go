//go:build linux

package main

import (
	"bytes"
	"net"
	"time"
)

// slowLink relays to addr with a delay each way that does not limit throughput.
// It returns its own address, and lasts as long as the process.
func slowLink(addr string, oneWay time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", addr)
			if err != nil {
				_ = client.Close()
				continue
			}
			go relay(client, server, oneWay)
			go relay(server, client, oneWay)
		}
	}()
	return listener.Addr().String(), nil
}

func relay(from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	// The channel has room for one read every 10 µs. If it filled up, that would add to the delay.
	underway := make(chan chunk, max(1024, delay/(10*time.Microsecond)))
	defer close(underway)
	go func() {
		defer to.Close()
		timer := newSleeper()
		defer timer.close()
		for c := range underway {
			timer.sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // a broken connection ends the other direction's Read
		}
	}()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		underway <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}

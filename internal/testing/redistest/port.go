package redistest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
)

const loopback = "127.0.0.1"

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reservePort picks a TCP port, and returns a UDP socket with the same number as its reservation. While that socket is
// open, no other test binary picks the port, even if the server is down. The range is below the kernel's ephemeral
// ports. If some other program has the TCP port, the server fails to bind and the caller picks again.
func reservePort() (port int, reservation net.PacketConn, err error) {
	for range 100 {
		port = 20000 + rand.IntN(12000)
		if reservation, err = net.ListenPacket("udp", address(port)); err == nil {
			return port, reservation, nil
		}
	}
	return 0, nil, fmt.Errorf("find a free port: %w", err)
}

// portTaken recognises a bind failure as Redis and Docker word it.
func portTaken(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "already in use") || strings.Contains(err.Error(), "already allocated"))
}

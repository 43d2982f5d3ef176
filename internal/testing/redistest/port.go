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

// reservePort picks a TCP port and returns the UDP socket of the same number.
// Holding that keeps other test binaries off the port, even while its server is
// down. The range lies below the ports that kernels hand out. If some other
// program has the port, the server fails to bind and the caller picks again.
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

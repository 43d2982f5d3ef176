package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/gomodule/redigo/redis"
)

var errOwnDialer = errors.New("to have a server accepted under the URL's host name, " +
	"give your dialer to WithDialer and not to WithDialOptions")

// connect opens a connection to addr. options are redigo's, with the user's own among them.
func (d dialer) connect(ctx context.Context, addr string, options []redis.DialOption) (redis.Conn, error) {
	config, err := d.tlsConfig()
	if err != nil {
		return nil, err
	}
	connectAs := d.connectOurselves
	if len(d.DialOptions) > 0 {
		connectAs = d.connectByRedigo
	}
	conn, err := connectAs(ctx, addr, hostOf(addr), config, options)
	if name := d.nameInURL(addr, err); name != "" {
		refusal := err
		if conn, err = connectAs(ctx, addr, name, config, options); errors.Is(err, errOwnDialer) {
			err = fmt.Errorf("%w (%w)", refusal, err)
		}
	}
	return conn, withoutPassword(err)
}

func (d dialer) usesTLS() bool { return d.TLS || d.TLSConfig != nil }

// connectOurselves opens the socket and does the TLS handshake, so that lone callers can read
// what TLS has decrypted. The certificate must have the given name, unless config names another.
func (d dialer) connectOurselves(
	ctx context.Context, addr, name string, config *tls.Config, options []redis.DialOption,
) (redis.Conn, error) {
	socket, err := d.openSocket(ctx, d.Network, addr)
	if err != nil {
		return nil, err
	}
	if d.usesTLS() {
		config = cmp.Or(config, new(tls.Config)).Clone()
		config.ServerName = cmp.Or(config.ServerName, name)
		secured := tls.Client(socket, config)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return nil, err
		}
		if socket = secured; !isSystemSocket(secured) {
			socket = securedTunnel{secured}
		}
	}
	if isSystemSocket(socket) {
		return logInDirect(ctx, socket, options)
	}
	return logIn(ctx, socket, options)
}

// connectByRedigo is connectOurselves for a user who gave dial options. We cannot see
// inside those, and they may choose the socket or TLS, so redigo has to do both.
func (d dialer) connectByRedigo(
	ctx context.Context, addr, name string, config *tls.Config, options []redis.DialOption,
) (redis.Conn, error) {
	ours := []redis.DialOption{redis.DialUseTLS(d.usesTLS()), redis.DialTLSConfig(config)}
	if name == hostOf(addr) {
		if d.Dialer != nil {
			ours = append(ours, redis.DialContextFunc(d.openSocket))
		}
		return redis.DialContext(ctx, d.Network, addr, slices.Concat(ours, options)...)
	}

	// redigo takes the certificate's name from the address. So it is given an
	// address with that name, and a dial function that goes to the real one.
	wentToAddr := false
	ours = append(ours, redis.DialContextFunc(func(ctx context.Context, network, _ string) (net.Conn, error) {
		wentToAddr = true
		return d.openSocket(ctx, network, addr)
	}))
	_, port, _ := net.SplitHostPort(addr)
	conn, err := redis.DialContext(ctx, d.Network, net.JoinHostPort(name, port), slices.Concat(ours, options)...)
	if !wentToAddr {
		// The user's options replaced that function, so this may be another server.
		if err == nil {
			_ = conn.Close()
		}
		return nil, errOwnDialer
	}
	return conn, err
}

func (d dialer) openSocket(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.Dialer == nil {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	socket, err := d.Dialer(ctx, network, addr)
	if err != nil || isSystemSocket(socket) {
		return socket, err
	}
	return tunnel{socket}, nil
}

// isSystemSocket reports whether conn is an operating system socket, with or without TLS on top. Only then do we
// know that a read ends at its deadline, and that a short write does not block.
func isSystemSocket(conn net.Conn) bool {
	switch conn := conn.(type) {
	case *net.TCPConn, *net.UnixConn:
		return true
	case *tls.Conn:
		return isSystemSocket(conn.NetConn())
	default:
		return false
	}
}

// tunnel wraps a connection from a user's dialer that is not an operating system socket. Some of those, such as an
// SSH channel, return an error when a deadline is set, and redigo would treat that as a broken connection. So
// tunnel ignores the error. We do not need deadlines, since the watchdog closes a connection that stays silent.
type tunnel struct{ net.Conn }

func (t tunnel) SetReadDeadline(deadline time.Time) error {
	_ = t.Conn.SetReadDeadline(deadline)
	return nil
}

// securedTunnel is TLS over a tunnel. Its Close does not send TLS's close_notify alert. If the tunnel has stalled,
// only a deadline could end that write, and a tunnel may have no deadlines.
type securedTunnel struct{ *tls.Conn }

func (t securedTunnel) Close() error { return t.NetConn().Close() }

// logIn has redigo log in and select the database on an open socket, which it closes if that fails.
func logIn(ctx context.Context, socket net.Conn, options []redis.DialOption) (redis.Conn, error) {
	opened := redis.DialContextFunc(func(context.Context, string, string) (net.Conn, error) { return socket, nil })
	return redis.DialContext(ctx, "", "", append(slices.Clip(options), opened)...)
}

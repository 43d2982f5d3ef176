package wire

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/testing/redistest"
)

// stubbornConn is like a channel of SSH: Close does not end a read, and nor does a deadline.
type stubbornConn struct{ net.Conn }

func (stubbornConn) Close() error                    { return nil }
func (stubbornConn) SetReadDeadline(time.Time) error { return nil }

func TestALoneCallerIsNotStuckInATunnelThatHasStalled(t *testing.T) {
	t.Parallel()
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return stubbornConn{conn}, err
	}
	for name, options := range map[string]Options{
		"a dialer": {Dialer: dial}, "dial options": {DialOptions: []redis.DialOption{redis.DialContextFunc(dial)}},
	} {
		p, ping := redistest.NewProxy(t, redistest.Get(t).Addr), &Request{Command: "PING"}
		options.Timeout, options.Log = time.Second, func(string, error) {}
		r := Open(Endpoint{Network: "tcp", Addrs: []string{p.Addr}, OneEndpoint: true}, options)
		r.Do(ping)
		r.Do(ping)
		p.Blackhole()
		stuck := time.AfterFunc(20*time.Second, p.Cut)
		if err := r.Do(ping).Err; !errors.Is(err, ErrUnavailable) || !stuck.Stop() {
			t.Errorf("%s: Do = %v, or it returned only when the tunnel was cut", name, err)
		}
		p.Refuse()
		p.Cut()
		r.Close()
	}
}

func TestALoneCallerCanGiveUp(t *testing.T) {
	t.Parallel()
	p, ping := redistest.NewProxy(t, redistest.Get(t).Addr), &Request{Command: "PING"}
	r := Open(Endpoint{Network: "tcp", Addrs: []string{p.Addr}, OneEndpoint: true}, Options{Timeout: time.Minute, Log: func(string, error) {}})
	defer r.Close()
	for range 10 {
		r.Do(ping) // after which the reader steps aside
		ctx, cancel := context.WithCancel(context.Background())
		gaveUp := make(chan struct{})
		p.OnCommand(func([]string) redistest.Action {
			cancel()
			<-gaveUp
			return redistest.Forward
		})
		response, late := r.DoUntil(ctx, nil, ping)
		close(gaveUp)
		if !errors.Is(response.Err, context.Canceled) || late().InDoubt() {
			t.Fatalf("DoUntil = %v, or the connection had to be dropped", response.Err)
		}
	}
}

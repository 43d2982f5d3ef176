package wire

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"
)

// Subscription says what to listen to. Its functions are called one at a time.
type Subscription struct {
	Channel   string
	Heartbeat time.Duration
	Message   func(string)
	// Confirmed is called when the subscription begins and after each
	// heartbeat. It returns whether to go on.
	Confirmed func() bool
}

// Subscribe listens on a connection of its own until ctx ends, the server refuses
// or misses a heartbeat, or Confirmed returns false. It does not connect again.
func (r *Router) Subscribe(ctx context.Context, s Subscription) error {
	conn, err := r.dialSubscriber(ctx)
	if err != nil {
		return err
	}
	return subscribe(ctx, conn, s)
}

// subscriber is the latest connection that was opened for a subscription.
type subscriber struct {
	addr string
	conn redis.Conn
}

// dialSubscriber opens a connection to any master, since in a Cluster each one hears
// what is published on the others. The Router closes it if that master is replaced.
func (r *Router) dialSubscriber(ctx context.Context) (redis.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.Timeout)
	defer cancel()
	addrs, err := r.topology.masters()
	if err != nil {
		// Any key's server will do, and may be known when the whole list is not.
		addrs = []string{""}
		if addrs[0], err = r.topology.locate(""); err != nil {
			return nil, err
		}
	}
	addr := addrs[rand.N(len(addrs))]
	conn, err := dialWithin(ctx, r.cfg.Dial, addr)
	if err == nil {
		r.mu.Lock()
		r.subscriber = subscriber{addr, conn}
		r.mu.Unlock()
	}
	return conn, err
}

// subscribe is Router.Subscribe on a given connection, which it closes.
func subscribe(ctx context.Context, conn redis.Conn, s Subscription) error {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var heard atomic.Bool
	ended := make(chan error, 1)
	go func() { ended <- s.read(conn, &heard) }()

	ticker := time.NewTicker(s.Heartbeat)
	defer ticker.Stop()
	// The heartbeat is SUBSCRIBE again, since PING needs an ACL grant of its own.
	for conn.Send("SUBSCRIBE", s.Channel) == nil && conn.Flush() == nil {
		select {
		case err := <-ended:
			_ = conn.Close()
			return err
		case <-ticker.C:
		}
		if !heard.Swap(false) {
			break
		}
	}
	_ = conn.Close()
	return <-ended
}

func (s Subscription) read(conn redis.Conn, heard *atomic.Bool) error {
	for {
		fields, err := redis.Values(receive(conn))
		if err != nil {
			return err
		}
		heard.Store(true)
		var kind string
		var payload any // a confirmation has a number there
		if _, err := redis.Scan(fields, &kind, nil, &payload); err != nil {
			return err
		}
		if message, isText := payload.([]byte); isText && kind == "message" {
			s.Message(string(message))
		} else if !s.Confirmed() {
			return nil
		}
	}
}

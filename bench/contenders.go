//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"math"
	"net"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/redigo"
	"github.com/gomodule/redigo/redis"
	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"

	"github.com/lualock/lualock"
)

// hold is an interface and not a closure, so that it adds no allocation to the count.
type hold interface{ Release() error }

// locker takes a lock through one client of one library. It waits until ctx ends, unless the workload asks for a single try.
type locker func(ctx context.Context, name string) (hold, error)

// setup is what a workload asks of a client.
type setup struct {
	variant
	addr       string
	goroutines int // a pool gets a connection for each
	ttl        time.Duration
	renew      bool        // a library that does not renew gets a goroutine that does
	tlsConfig  *tls.Config // nil for plain TCP
	// dial opens a connection, with TLS if there is to be any. lualock dials for itself unless the variant says otherwise.
	dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

const (
	ours = "lualock"
	bare = "bare socket"

	// flushDelay lets a peer make larger batches, which matters most over TLS.
	flushDelay = 20 * time.Microsecond
)

var contenders = map[string]func(setup) (locker, error){
	ours:                    newLualock,
	"redsync":               newRedsync(),
	"redsync 1 ms":          newRedsync(redsync.WithRetryDelay(time.Millisecond)),
	"redislock":             newRedislock(100*time.Millisecond, nil),
	"redislock 1 ms":        newRedislock(time.Millisecond, nil),
	"redislock pipelined":   newRedislock(time.Millisecond, &goredis.AutoPipelineOptions{MaxConcurrentBatches: 2, Unordered: true}),
	"redislock full-duplex": newRedislock(time.Millisecond, &goredis.AutoPipelineOptions{FullDuplex: true}),
	"redislock 20 µs":       newRedislock(time.Millisecond, &goredis.AutoPipelineOptions{MaxFlushDelay: flushDelay, AdaptiveDelay: true}),
	"rueidislock":           newRueidis(0),
	"rueidislock 20 µs":     newRueidis(flushDelay),
}

func newLualock(s setup) (locker, error) {
	opts := []lualock.ClientOption{lualock.WithDefaults(lualock.WithTTL(s.ttl))}
	switch {
	case s.customDialer:
		opts = append(opts, lualock.WithDialer(s.dial))
	case s.dialOptions:
		opts = append(opts, lualock.WithDialOptions(redis.DialContextFunc(s.dial)))
	case s.tlsConfig != nil:
		opts = append(opts, lualock.WithTLSConfig(s.tlsConfig))
	}
	client, err := lualock.Open("redis://"+s.addr, opts...)
	take := client.Acquire
	if s.try {
		take = client.TryAcquire
	}
	return func(ctx context.Context, name string) (hold, error) {
		l, err := take(ctx, name, s.terms...)
		if err == nil && s.renew {
			l.Context() // a real holder would use the context, so its memory must be counted
		}
		return l, err
	}, err
}

type redsyncHold redsync.Mutex

func (h *redsyncHold) Release() error {
	released, err := (*redsync.Mutex)(h).Unlock()
	if err == nil && !released {
		return errors.New("redsync did not release")
	}
	return err
}

func newRedsync(retry ...redsync.Option) func(setup) (locker, error) {
	return func(s setup) (locker, error) {
		client := redsync.New(redigo.NewPool(&redis.Pool{MaxIdle: s.goroutines, Dial: func() (redis.Conn, error) {
			return redis.Dial("tcp", s.addr, redis.DialContextFunc(s.dial))
		}}))
		opts := append([]redsync.Option{redsync.WithExpiry(s.ttl), redsync.WithTries(math.MaxInt)}, retry...)
		return func(ctx context.Context, name string) (hold, error) {
			mutex := client.NewMutex(name, opts...)
			if s.try {
				return (*redsyncHold)(mutex), mutex.TryLockContext(ctx)
			}
			return (*redsyncHold)(mutex), mutex.LockContext(ctx)
		}, nil
	}
}

type redislockHold redislock.Lock

func (h *redislockHold) Release() error { return (*redislock.Lock)(h).Release(context.Background()) }

func newRedislock(retry time.Duration, pipelining *goredis.AutoPipelineOptions) func(setup) (locker, error) {
	return func(s setup) (locker, error) {
		conn := goredis.NewClient(&goredis.Options{Addr: s.addr, PoolSize: s.goroutines, Dialer: s.dial})
		client := redislock.New(conn)
		if pipelining != nil {
			pipeliner, err := conn.AutoPipelineWithOptions(pipelining)
			if err != nil {
				return nil, err
			}
			client = redislock.New(pipeliner)
		}
		opts := &redislock.Options{RetryStrategy: redislock.LinearBackoff(retry)}
		if s.try {
			opts = nil
		}
		return func(ctx context.Context, name string) (hold, error) {
			lock, err := client.Obtain(ctx, name, s.ttl, opts)
			if err == nil && s.renew {
				go func() {
					for range time.Tick(s.ttl / 3) {
						_ = lock.Refresh(ctx, s.ttl, nil) // a loss shows as a missing key
					}
				}()
			}
			return (*redislockHold)(lock), err
		}, nil
	}
}

type rueidisHold context.CancelFunc

func (h rueidisHold) Release() error {
	h()
	return nil
}

func newRueidis(delay time.Duration) func(setup) (locker, error) {
	return func(s setup) (locker, error) {
		client, err := rueidislock.NewLocker(rueidislock.LockerOption{
			ClientOption: rueidis.ClientOption{
				InitAddress: []string{s.addr}, MaxFlushDelay: delay,
				DialCtxFn: func(ctx context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
					return s.dial(ctx, "tcp", addr)
				},
			},
			KeyMajority: 1, NoLoopTracking: true, FallbackSETPX: true, TryNextAfter: time.Second, KeyValidity: s.ttl,
		})
		if err != nil {
			return nil, err
		}
		take := client.WithContext
		if s.try {
			take = client.TryWithContext
		}
		return func(ctx context.Context, name string) (hold, error) {
			_, cancel, err := take(ctx, name)
			return rueidisHold(cancel), err
		}, nil
	}
}

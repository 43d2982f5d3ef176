//go:build linux

package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
)

// trial is one workload's run for one contender, in a process of its own.
type trial struct {
	variant
	contender string
	connect   func(setup) (locker, error)
	addr      string      // of the server, or of a slow link to it
	tlsConfig *tls.Config // nil for plain TCP
	admin     redis.Conn
}

// figures maps a metric to its value.
type figures map[string]float64

func (t trial) setup(goroutines int) setup {
	s := setup{variant: t.variant, addr: t.addr, goroutines: goroutines, ttl: 30 * time.Second, tlsConfig: t.tlsConfig}
	if s.dial = new(net.Dialer).DialContext; t.tlsConfig != nil {
		s.dial = (&tls.Dialer{Config: t.tlsConfig}).DialContext
	}
	return s
}

func names(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint("lock:", i)
	}
	return list
}

func inParallel(n int, f func(i int) error) error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

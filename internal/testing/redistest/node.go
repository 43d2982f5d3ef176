package redistest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gomodule/redigo/redis"
	"github.com/google/uuid"
)

// A node is a server's ports and files, which outlast its processes and the tests that borrow it. mu owns the fields
// below it. The others do not change once the node has started.
type node struct {
	run          *run
	spec         spec
	reservations []net.PacketConn
	tls          *tls.Config
	admin        admin
	version      string
	config       map[string]string // as it was at the start; pooled nodes only

	mu      sync.Mutex
	process process // nil while the server is down
	paused  bool
}

func newNode(o Options) (*node, error) {
	return createNode(func(n *node) error { return n.setUp(o) })
}

// createNode makes a node with a directory, and calls setUp on it. If the port was taken, it tries again with a new node.
func createNode(setUp func(*node) error) (*node, error) {
	r, err := currentRun()
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		n := &node{run: r}
		if err = n.makeDir(); err == nil {
			err = setUp(n)
		}
		if err == nil {
			return n, nil
		}
		if err = errors.Join(err, n.remove()); !portTaken(err) || attempt == 5 {
			return nil, err
		}
	}
}

func (n *node) makeDir() (err error) {
	if n.spec.dir, err = os.MkdirTemp(n.run.janitor.dir, ""); err != nil {
		return err
	}
	// The server in a container may run as another user.
	return os.Chmod(n.spec.dir, 0o777)
}

func (n *node) setUp(o Options) (err error) {
	if n.spec.port, err = n.addPort(); err != nil {
		return err
	}
	if o.TLS {
		if n.spec.tlsPort, err = n.addPort(); err != nil {
			return err
		}
		if n.tls, err = writeTLSFiles(n.spec.dir); err != nil {
			return err
		}
	}
	n.admin.user, n.admin.password = adminUser, uuid.NewString()
	n.spec.unix = o.Unix
	n.spec.args = append([]string{"--user", adminUser, "on", ">" + n.admin.password, "~*", "+@all"}, o.Args...)
	return n.firstBoot()
}

func (n *node) firstBoot() error {
	n.admin.addr = address(n.spec.port)
	info, err := n.boot()
	if err != nil {
		return err
	}
	n.version = infoField(info, "redis_version")
	if valkey := infoField(info, "valkey_version"); valkey != "" {
		return n.run.announce("Valkey " + valkey)
	}
	return n.run.announce("Redis " + n.version)
}

func (n *node) addPort() (int, error) {
	port, reservation, err := reservePort()
	if err == nil {
		n.reservations = append(n.reservations, reservation)
	}
	return port, err
}

// boot starts a process, waits until it answers, and returns its INFO.
func (n *node) boot() (string, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p, err := n.run.backend.start(n.spec, n.run.janitor)
	if err != nil {
		return "", fmt.Errorf("start redis-server: %w", err)
	}
	n.process = p
	for deadline := time.Now().Add(waitLimit); ; time.Sleep(10 * time.Millisecond) {
		info, err := redis.String(n.admin.do("INFO", "server"))
		if err == nil {
			return info, n.admin.allowChannels(n.admin.user, infoField(info, "redis_version"))
		}
		if output, ok := p.exited(); ok {
			return "", fmt.Errorf("redis-server exited: %s%s", output, n.logTail())
		}
		if time.Now().After(deadline) {
			return "", fmt.Errorf("redis-server did not answer within %v: %w", waitLimit, err)
		}
	}
}

// logTail returns the end of a member's log, and nothing for another server.
func (n *node) logTail() string {
	const lines = 100
	text, _ := os.ReadFile(filepath.Join(n.spec.dir, logFile))
	all := strings.SplitAfter(string(text), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "")
}

func infoField(info, name string) string {
	_, rest, _ := strings.Cut(info, "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// answers reports whether the server is neither down nor paused.
func (n *node) answers() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process != nil && !n.paused
}

func (n *node) setPaused(paused bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == nil {
		return errors.New("the server is down")
	}
	if n.paused == paused {
		return nil
	}
	n.paused = paused
	if paused {
		return n.process.pause()
	}
	return n.process.resume()
}

func (n *node) kill() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process == nil {
		return nil
	}
	err := n.process.kill()
	n.process, n.paused = nil, false
	n.admin.hangUp()
	return err
}

func (n *node) remove() error {
	err := n.kill()
	for _, reservation := range n.reservations {
		_ = reservation.Close()
	}
	return errors.Join(err, os.RemoveAll(n.spec.dir))
}

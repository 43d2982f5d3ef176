package redistest

import (
	"errors"
	"sync"

	"github.com/gomodule/redigo/redis"
)

// plainServers grows to as many servers as there are tests running at once.
var plainServers pool

// A pool keeps servers between tests. mu owns idle.
type pool struct {
	mu   sync.Mutex
	idle []*node
}

func (p *pool) borrow() (*node, error) {
	if n := p.takeIdle(); n != nil {
		return n, nil
	}
	n, err := newNode(Options{})
	if err != nil {
		return nil, err
	}
	if n.config, err = redis.StringMap(n.admin.do("CONFIG", "GET", "*")); err != nil {
		return nil, errors.Join(err, n.remove())
	}
	return n, nil
}

func (p *pool) takeIdle() *node {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	n := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return n
}

// giveBack resets a server and returns it to the pool. It removes a server that cannot be reset.
func (p *pool) giveBack(n *node) error {
	if n.reset() != nil {
		return n.remove()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, n)
	return nil
}

func (n *node) reset() error {
	if err := n.setPaused(false); err != nil {
		return err
	}
	n.admin.hangUp() // forgets SELECT and MULTI
	// Disconnect the clients first, so that none can write after the flush.
	err := n.doAll(
		[]any{"CLIENT", "KILL", "TYPE", "normal"},
		[]any{"CLIENT", "KILL", "TYPE", "pubsub"},
		[]any{"CLIENT", "KILL", "TYPE", "replica"},
		[]any{"REPLICAOF", "NO", "ONE"},
	)
	if err != nil {
		return err
	}
	if err := n.resetConfig(); err != nil {
		return err
	}
	if err := n.resetUsers(); err != nil {
		return err
	}
	return n.doAll(
		[]any{"FLUSHALL"},
		[]any{"SCRIPT", "FLUSH"},
		[]any{"ACL", "LOG", "RESET"},
		[]any{"SLOWLOG", "RESET"},
		[]any{"CONFIG", "RESETSTAT"},
	)
}

func (n *node) resetConfig() error {
	config, err := redis.StringMap(n.admin.do("CONFIG", "GET", "*"))
	if err != nil {
		return err
	}
	for name, value := range n.config {
		// A restart moves a local server to a new directory.
		if config[name] != value && name != "dir" {
			if _, err := n.admin.do("CONFIG", "SET", name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *node) resetUsers() error {
	users, err := redis.Strings(n.admin.do("ACL", "USERS"))
	if err != nil {
		return err
	}
	commands := [][]any{{"ACL", "SETUSER", "default", "reset", "on", "nopass", "~*", "+@all"}}
	for _, user := range users {
		if user != "default" && user != adminUser {
			commands = append(commands, []any{"ACL", "DELUSER", user})
		}
	}
	if err := n.doAll(commands...); err != nil {
		return err
	}
	return n.admin.allowChannels("default", n.version)
}

func (n *node) doAll(commands ...[]any) error {
	for _, c := range commands {
		if _, err := n.admin.do(c[0].(string), c[1:]...); err != nil {
			return err
		}
	}
	return nil
}

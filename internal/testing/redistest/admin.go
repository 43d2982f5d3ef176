package redistest

import (
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/gomodule/redigo/redis"
)

// adminUser is the ACL user of this package's own connections. With it, a test can change the default user freely.
const adminUser = "redistest"

// admin is this package's own connection to a server. mu owns conn.
type admin struct {
	addr     string
	user     string // empty on a Sentinel, which has no ACL before Redis 6.2
	password string // random, so logging in proves that the server is ours

	mu   sync.Mutex
	conn redis.Conn
}

func (a *admin) do(cmd string, args ...any) (any, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil {
		reply, err := a.conn.Do(cmd, args...)
		if a.conn.Err() == nil {
			return reply, err
		}
		a.conn = nil
		// After a timeout the command may still run, so we must not send it again. Any other failure means that the
		// server had closed the idle connection, and we dial again.
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
	}
	conn, err := redis.Dial("tcp", a.addr, redis.DialUsername(a.user), redis.DialPassword(a.password),
		redis.DialReadTimeout(waitLimit), redis.DialWriteTimeout(waitLimit))
	if err != nil {
		return nil, err
	}
	a.conn = conn
	return conn.Do(cmd, args...)
}

func (a *admin) hangUp() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.conn != nil {
		_ = a.conn.Close()
		a.conn = nil
	}
}

// allowChannels lets the user use every pub/sub channel. It does nothing on Redis 6.0, which has no such rule and
// needs none, and nothing for a Sentinel, where we have no user name.
func (a *admin) allowChannels(user, version string) error {
	if user == "" || strings.HasPrefix(version, "6.0.") {
		return nil
	}
	_, err := a.do("ACL", "SETUSER", user, "allchannels")
	return err
}

package redistest

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/gomodule/redigo/redis"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func dial(t *testing.T, addr string, options ...redis.DialOption) redis.Conn {
	t.Helper()
	network := "tcp"
	if strings.HasSuffix(addr, socketFile) {
		network = "unix"
	}
	conn, err := redis.Dial(network, addr, append(options, redis.DialReadTimeout(waitLimit))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func do(t *testing.T, conn redis.Conn, cmd string, args ...any) any {
	t.Helper()
	reply, err := conn.Do(cmd, args...)
	if err != nil {
		t.Fatalf("%s: %v", cmd, err)
	}
	return withStrings(reply)
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// Not parallel, so that the second Get returns the same server as the first.
func TestLeasedServerKeepsNothingOfTheLastTest(t *testing.T) {
	addr, sha := "", any(nil)
	var subscriber redis.Conn
	t.Run("spoil", func(inner *testing.T) {
		s := Get(inner)
		addr, sha = s.Addr, s.Do("SCRIPT", "LOAD", "return 1")
		subscriber = dial(t, s.Addr)
		do(inner, subscriber, "SUBSCRIBE", "news")
		s.Do("SET", "key", 1)
		s.Do("SELECT", 3)
		s.Do("SET", "key", 1)
		s.Do("ACL", "SETUSER", "guest", "on")
		s.Do("ACL", "SETUSER", "default", "-@all")
		s.Do("CONFIG", "SET", "requirepass", "secret")
		s.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
		s.Do("CONFIG", "SET", "maxmemory", 1)
		s.Pause()
	})
	s := Get(t)
	equal(t, "address", s.Addr, addr)
	equal(t, "old statistics", strings.Contains(s.Do("INFO", "commandstats").(string), "cmdstat_set:"), false)
	equal(t, "old keys", strings.Contains(s.Do("INFO", "keyspace").(string), "keys="), false)
	equal(t, "scripts", s.Do("SCRIPT", "EXISTS", sha), []any{int64(0)})
	equal(t, "users", s.Do("ACL", "USERS"), []any{"default", adminUser})
	equal(t, "policy", s.Do("CONFIG", "GET", "maxmemory-policy"), []any{"maxmemory-policy", "noeviction"})
	conn := dial(t, s.Addr)
	equal(t, "subscribers", do(t, conn, "PUBLISH", "news", "x"), int64(0))
	do(t, conn, "MSET", "b", 1, "a", 2)
	equal(t, "keys", s.Keys(), []string{"a", "b"})
}

func TestRestartKeepsEveryAddressAndLosesTheData(t *testing.T) {
	t.Parallel()
	s := Start(t, Options{TLS: true, Unix: true, Args: []string{"--requirepass", "secret", "--appendonly", "yes"}})
	password := redis.DialPassword("secret")
	s.Do("SET", "key", 1)
	s.Pause()
	s.Kill()
	if _, err := s.Try("PING"); err == nil {
		t.Fatal("a killed server answered")
	}
	s.Restart()
	for _, conn := range []redis.Conn{
		dial(t, s.Addr, password),
		dial(t, s.Socket, password),
		dial(t, s.TLSAddr, password, redis.DialUseTLS(true), redis.DialTLSConfig(s.TLSConfig())),
	} {
		equal(t, "keys", do(t, conn, "DBSIZE"), int64(0))
	}
	anonymous := s.TLSConfig()
	anonymous.Certificates = nil
	if _, err := redis.Dial("tcp", s.TLSAddr, password, redis.DialUseTLS(true), redis.DialTLSConfig(anonymous)); err == nil {
		t.Fatal("the TLS port took a client with no certificate")
	}
}

func TestPausedServerAnswersOnlyAfterResume(t *testing.T) {
	t.Parallel()
	s := Get(t)
	conn := dial(t, s.Addr)
	s.Pause()
	send(t, conn, "PING")
	wantSilence(t, conn)
	s.Resume()
	equal(t, "reply", s.Do("PING"), "PONG")
}

func TestServerThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	Get(t) // skips where no server can run
	if _, err := Launch(Options{Args: []string{"--no-such-option", "1"}}); err == nil || !strings.Contains(err.Error(), "no-such-option") {
		t.Fatalf("got %v, want the server's complaint", err)
	}
}

func TestStrangerOnThePortIsNotTakenForOurServer(t *testing.T) {
	t.Parallel()
	stranger := Get(t).node
	n := &node{run: stranger.run, spec: spec{dir: t.TempDir(), port: stranger.spec.port}}
	n.admin.addr, n.admin.password = stranger.admin.addr, "another"
	_, err := n.boot()
	equal(t, "kill", n.kill(), nil)
	if !portTaken(err) {
		t.Fatalf("got %v, want a bind failure", err)
	}
}

package redistest

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/gomodule/redigo/redis"
)

// proxied returns a server, its proxy, and a connection that has carried a PING.
func proxied(t *testing.T) (*Server, *Proxy, redis.Conn) {
	t.Helper()
	s := Get(t)
	p := NewProxy(t, s.Addr)
	conn := dial(t, p.Addr)
	do(t, conn, "PING")
	return s, p, conn
}

func send(t *testing.T, conn redis.Conn, cmd string, args ...any) {
	t.Helper()
	if err := errors.Join(conn.Send(cmd, args...), conn.Flush()); err != nil {
		t.Fatal(err)
	}
}

func wantSilence(t *testing.T, conn redis.Conn) {
	t.Helper()
	if reply, err := redis.ReceiveWithTimeout(conn, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, %v; want silence", reply, err)
	}
}

func wantClosed(t *testing.T, conn redis.Conn) {
	t.Helper()
	if reply, err := conn.Receive(); conn.Err() == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, %v; want a closed connection", reply, err)
	}
}

func always(a Action) func([]string) Action { return func([]string) Action { return a } }

func TestProxyRecordsCommandsByteForByte(t *testing.T) {
	t.Parallel()
	s, p, conn := proxied(t)
	const key = "a\r\n\x00\xff b"
	do(t, conn, "set", key, "")
	equal(t, "commands", p.Commands(), [][]string{{"PING"}, {"set", key, ""}})
	equal(t, "keys", s.Keys(), []string{key})
}

func TestCutHidesTheReplyAndDecidesWhetherTheCommandRan(t *testing.T) {
	t.Parallel()
	for action, want := range map[Action]any{CutBefore: nil, CutAfter: "1"} {
		s, p, conn := proxied(t)
		p.OnCommand(always(action))
		send(t, conn, "INCR", "n")
		wantClosed(t, conn)
		equal(t, string(action), s.Do("GET", "n"), want)
		equal(t, "open", p.Open(), 0)
	}
}

func TestMutedCommandRunsUnheard(t *testing.T) {
	t.Parallel()
	s, p, conn := proxied(t)
	p.OnCommand(always(MuteAfter))
	send(t, conn, "INCR", "n")
	Eventually(t, "the command runs", func() bool { return s.Do("GET", "n") == "1" })
	wantSilence(t, conn)
}

func TestReplyStandsInForTheServer(t *testing.T) {
	t.Parallel()
	s, p, conn := proxied(t)
	p.OnCommand(always(Reply(":42\r\n")))
	equal(t, "reply", do(t, conn, "INCR", "n"), int64(42))
	equal(t, "keys", s.Keys(), []string{})
}

func TestHeldCommandArrivesAfterItsClientHasGone(t *testing.T) {
	t.Parallel()
	for _, cut := range []bool{false, true} {
		s, p, conn := proxied(t)
		held, release := make(chan struct{}), make(chan struct{})
		p.OnCommand(func([]string) Action { close(held); <-release; return Forward })
		send(t, conn, "INCR", "n")
		<-held
		if cut {
			p.Cut()
		}
		_ = conn.Close()
		Eventually(t, "the client is gone", func() bool { return p.Open() == 0 })
		equal(t, "while held", s.Do("GET", "n"), nil)
		close(release)
		Eventually(t, "the command runs", func() bool { return s.Do("GET", "n") == "1" })
	}
}

func TestReplyHookDropsMessages(t *testing.T) {
	t.Parallel()
	s, p, conn := proxied(t)
	do(t, conn, "SUBSCRIBE", "news")
	seen := make(chan struct{}, 8)
	p.OnReply(func([]byte) bool { seen <- struct{}{}; return false })
	s.Do("PUBLISH", "news", "x")
	<-seen
	wantSilence(t, conn)
}

func TestSilenceSparesNewConnections(t *testing.T) {
	t.Parallel()
	_, p, conn := proxied(t)
	p.Silence()
	send(t, conn, "INCR", "n")
	wantSilence(t, conn)
	equal(t, "counter", do(t, dial(t, p.Addr), "GET", "n"), nil)
}

func TestHealClosesOnlyConnectionsThatLostBytes(t *testing.T) {
	t.Parallel()
	_, p, idle := proxied(t)
	p.Blackhole()
	busy := dial(t, p.Addr)
	send(t, busy, "INCR", "n")
	Eventually(t, "the command is lost", func() (lost bool) {
		p.locked(func() { lost = len(p.links) == 2 && p.links[1].lost })
		return lost
	})
	equal(t, "open", p.Open(), 2)
	p.Heal()
	wantClosed(t, busy)
	equal(t, "counter", do(t, idle, "GET", "n"), nil)
}

func TestRefuseLastsUntilHeal(t *testing.T) {
	t.Parallel()
	_, p, conn := proxied(t)
	p.Refuse()
	wantClosed(t, conn)
	wantClosed(t, dial(t, p.Addr))
	p.Heal()
	do(t, dial(t, p.Addr), "PING")
	equal(t, "accepted", p.Accepted(), 3)
}

func TestDelaysOverlap(t *testing.T) {
	t.Parallel()
	s, p, conn := proxied(t)
	const oneWay, commands = 100 * time.Millisecond, 1000 // in turn, these would outlast Eventually
	p.SetDelay(oneWay)
	start := time.Now()
	do(t, conn, "PING")
	if took := time.Since(start); took < 2*oneWay {
		t.Fatalf("a round trip took only %v", took)
	}
	for range commands {
		send(t, conn, "RPUSH", "list", "x")
	}
	Eventually(t, "every command arrives", func() bool { return s.Do("LLEN", "list") == int64(commands) })
}

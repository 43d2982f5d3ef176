package redistest

import (
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// An Action is what a Proxy does with one command. An action that cuts or mutes
// also loses the replies to earlier commands that are still on their way.
type Action string

const (
	// Forward passes the command on.
	Forward Action = ""
	// CutBefore closes the connection. The server never sees the command.
	CutBefore Action = "cut before"
	// CutAfter lets the server run the command, drops the reply, and then closes
	// the connection.
	CutAfter Action = "cut after"
	// MuteAfter forwards this command and later ones. The connection stays open,
	// but nothing comes back on it again.
	MuteAfter Action = "mute after"

	replyPrefix = "reply "
)

// Reply answers with these RESP bytes in place of the server. It can overtake
// the replies to earlier commands.
func Reply(raw string) Action { return Action(replyPrefix + raw) }

// A Proxy stands between clients and a server, records their commands and
// injects faults. It speaks plain RESP to the server. Its methods are safe for
// concurrent use, from its hooks too.
type Proxy struct {
	Addr string // 127.0.0.1:port

	route *route // nil unless the proxy is part of a Network

	// mu owns the fields below, and the flags of every link.
	mu         sync.Mutex
	target     string // the server's address
	links      []*link
	accepted   int
	commands   [][]string
	onCommand  func([]string) Action
	onReply    func([]byte) bool
	delay      time.Duration
	blackholed bool
	refusing   bool
}

// NewProxy starts a proxy for the server at addr, and closes it on cleanup.
func NewProxy(t testing.TB, addr string) *Proxy {
	t.Helper()
	return startProxy(t, listen(t), addr, nil)
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address(0))
	if err != nil {
		t.Fatalf("redistest: start a proxy: %v", err)
	}
	return listener
}

func startProxy(t testing.TB, listener net.Listener, addr string, r *route) *Proxy {
	p := &Proxy{Addr: listener.Addr().String(), route: r, target: addr}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.locked(func() { addr = p.target })
			p.connect(client, addr)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-stopped
		// We do not wait for the links' goroutines, because a hook may block one for ever.
		p.locked(func() {
			for _, l := range p.links {
				l.cutLocked()
				l.closeServer()
			}
		})
	})
	return p
}

// URL returns the redis:// URL of Addr.
func (p *Proxy) URL() string { return "redis://" + p.Addr }

// Retarget sends new connections to the server at addr. To a client, that looks like a restart with no downtime.
func (p *Proxy) Retarget(addr string) { p.locked(func() { p.target = addr }) }

// Commands returns every command forwarded so far, in order and byte for byte.
// A proxy of a Network keeps none.
func (p *Proxy) Commands() (commands [][]string) {
	p.locked(func() { commands = slices.Clone(p.commands) })
	return commands
}

// Accepted counts the connections made so far, refused ones included.
func (p *Proxy) Accepted() (n int) {
	p.locked(func() { n = p.accepted })
	return n
}

// Open counts the connections that neither the client nor the proxy has closed.
func (p *Proxy) Open() (n int) {
	p.locked(func() {
		for _, l := range p.links {
			if !l.cut && !l.hungUp {
				n++
			}
		}
	})
	return n
}

// OnCommand lets hook decide what happens to each command. A nil hook forwards them all. Calls for different
// connections can run concurrently. The hook may block, to hold back a command and those behind it. If it then
// forwards the command, the server gets it even if the client has hung up or been cut off in the meantime.
func (p *Proxy) OnCommand(hook func(cmd []string) Action) { p.locked(func() { p.onCommand = hook }) }

// OnReply has hook decide whether each chunk of bytes reaches the client; nil
// delivers them all. A chunk need not be one whole reply. The hook may block.
func (p *Proxy) OnReply(hook func(chunk []byte) (deliver bool)) {
	p.locked(func() { p.onReply = hook })
}

// SetDelay adds latency in each direction, without limiting throughput.
func (p *Proxy) SetDelay(oneWay time.Duration) { p.locked(func() { p.delay = oneWay }) }

// Cut closes the current connections.
func (p *Proxy) Cut() {
	p.locked(func() {
		for _, l := range p.links {
			l.cutLocked()
		}
	})
}

// Silence leaves the current connections open, but they never pass anything
// again, not even a hang-up. New connections work.
func (p *Proxy) Silence() {
	p.locked(func() {
		for _, l := range p.links {
			l.silenced = true
		}
	})
}

// Blackhole silences current and new connections until Heal.
func (p *Proxy) Blackhole() { p.locked(func() { p.blackholed = true }) }

// Refuse closes the current connections, and new ones at once until Heal.
func (p *Proxy) Refuse() {
	p.locked(func() { p.refusing = true })
	p.Cut()
}

// Heal ends Blackhole and Refuse. It closes the connections that lost something
// in the black hole, since TCP never delivers a stream with a gap.
func (p *Proxy) Heal() {
	p.locked(func() {
		p.blackholed, p.refusing = false, false
		for _, l := range p.links {
			if l.lost {
				l.cutLocked()
			}
		}
	})
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

package redistest

import (
	"bufio"
	"bytes"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/fifo"
)

// A link is one client's connection through a Proxy. Each direction has a reader and a writer, with a delayQueue
// between them. So the reader notices a hang-up even while a delay or a hook blocks the writer. The proxy's mu owns
// the flags and unanswered.
type link struct {
	proxy      *Proxy
	client     net.Conn
	server     *net.TCPConn // nil if the server was down
	commands   *delayQueue[request]
	replies    *delayQueue[[]byte]
	unanswered fifo.Queue[request] // forwarded and not yet answered; only in a Network

	cut      bool // the proxy closed the client's side
	hungUp   bool // the client closed it
	silenced bool // nothing passes
	lost     bool // data was dropped during a Blackhole
	muted    bool // nothing passes to the client
	closing  bool // muted, except for the server's hang-up
}

// A request is a command on its way to the server.
type request struct {
	cmd      []string
	answered func(reply []byte) // nil if no Watcher wants the reply
}

func (p *Proxy) connect(client net.Conn, addr string) {
	l := &link{proxy: p, client: client, commands: newDelayQueue[request](), replies: newDelayQueue[[]byte]()}
	p.route.connectionChanged()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accepted++
	if p.refusing {
		_ = client.Close()
		return
	}
	p.links = append(p.links, l)
	go l.readCommands()
	server, err := net.DialTimeout("tcp", addr, waitLimit)
	if err != nil {
		if l.passesLocked() {
			l.cutLocked()
		}
		return
	}
	l.server = server.(*net.TCPConn)
	go l.writeCommands()
	go l.readReplies()
	go l.writeReplies()
}

// passesLocked reports whether data may cross the link now. During a Blackhole it also records that data was dropped.
func (l *link) passesLocked() bool {
	if l.proxy.blackholed && !l.silenced {
		l.lost = true
	}
	return !l.silenced && !l.lost
}

// cutLocked closes the client's side. It normally leaves the server's side to writeCommands, which may still have to
// deliver a command that a hook is holding back.
func (l *link) cutLocked() {
	l.cut = true
	_ = l.client.Close()
	l.commands.close()
	if l.silenced || l.lost {
		l.closeServer()
	}
}

func (l *link) closeServer() {
	if l.server != nil {
		_ = l.server.Close()
	}
}

// admit reports whether data that was just read may be queued, and with what delay.
func (l *link) admit() (delay time.Duration, ok bool) {
	l.proxy.locked(func() { delay, ok = l.proxy.delay, l.passesLocked() })
	return delay, ok
}

func (l *link) readCommands() {
	defer l.commands.close()
	defer l.proxy.route.connectionChanged()
	// A command has the form of an array reply, so redigo can parse it.
	from := redis.NewConn(l.client, 0, 0)
	for {
		cmd, err := redis.Strings(from.Receive())
		if err != nil || len(cmd) == 0 {
			_ = l.client.Close()
			l.proxy.locked(func() { l.hungUp = true })
			return
		}
		r := request{cmd, l.proxy.route.sent(cmd)}
		if delay, ok := l.admit(); ok {
			l.commands.put(r, delay)
		}
	}
}

func (l *link) writeCommands() {
	to := redis.NewConn(l.server, 0, 0)
	for r := range l.commands.arrivals {
		if !l.handle(r, to) {
			break
		}
	}
	l.proxy.locked(func() {
		// Close only our sending side, so that the server runs what it has received before it hangs up.
		if l.passesLocked() {
			_ = l.server.CloseWrite()
		}
	})
}

// handle carries out the hook's action, and reports whether to go on.
func (l *link) handle(r request, to redis.Conn) bool {
	p, cmd := l.proxy, r.cmd
	var hook func([]string) Action
	var ok bool
	p.locked(func() { hook, ok = p.onCommand, !l.cut && l.passesLocked() })
	if !ok {
		return false
	}
	action := Forward
	if hook != nil {
		action = hook(slices.Clone(cmd))
	}
	if action == CutBefore {
		p.locked(l.cutLocked)
		return false
	}
	if raw, isReply := strings.CutPrefix(string(action), replyPrefix); isReply {
		l.queueReply([]byte(raw))
		return true
	}
	p.locked(func() {
		if ok = l.passesLocked(); ok {
			l.muted = l.muted || action != Forward
			l.closing = action == CutAfter
			if p.route == nil {
				p.commands = append(p.commands, cmd)
			} else {
				l.unanswered.Push(r)
			}
		}
	})
	return ok && to.Send(cmd[0], redis.Args{}.AddFlat(cmd[1:])...) == nil && to.Flush() == nil && action != CutAfter
}

func (l *link) readReplies() {
	defer l.replies.close()
	defer l.closeServer()
	if l.proxy.route != nil {
		l.readWholeReplies()
		return
	}
	buffer := make([]byte, 32<<10)
	for {
		n, err := l.server.Read(buffer)
		if err != nil {
			return
		}
		l.queueReply(bytes.Clone(buffer[:n]))
	}
}

// readWholeReplies is for a Network, which must tell one reply from the next.
func (l *link) readWholeReplies() {
	from := bufio.NewReader(l.server)
	var chunk []byte
	for {
		reply, err := appendReply(nil, from)
		if err != nil {
			return
		}
		// A pub/sub message is not the reply to any command, so it can be paired with the wrong one here. That does no
		// harm, because no Watcher uses a subscriber's replies.
		var r request
		l.proxy.locked(func() {
			if l.unanswered.Len() > 0 {
				r = l.unanswered.Pop()
			}
		})
		if r.answered != nil {
			r.answered(reply)
		}
		chunk = append(chunk, l.proxy.route.translate(reply)...)
		if from.Buffered() == 0 {
			l.queueReply(chunk)
			chunk = nil
		}
	}
}

func (l *link) queueReply(chunk []byte) {
	if delay, ok := l.admit(); ok {
		l.replies.put(chunk, delay)
	}
}

func (l *link) writeReplies() {
	for chunk := range l.replies.arrivals {
		if hook, ok := l.mayReply(); !ok || hook != nil && !hook(chunk) {
			continue
		}
		// Check again, because a fault may have begun while the hook was blocked.
		if _, ok := l.mayReply(); ok {
			_, _ = l.client.Write(chunk) // readCommands notices a client that has gone
		}
	}
	l.proxy.locked(func() {
		if l.passesLocked() && (!l.muted || l.closing) {
			l.cutLocked()
		}
	})
}

// mayReply returns the reply hook, and whether a reply may reach the client now.
func (l *link) mayReply() (hook func([]byte) bool, ok bool) {
	l.proxy.locked(func() { hook, ok = l.proxy.onReply, !l.cut && !l.muted && l.passesLocked() })
	return hook, ok
}

package wire

import (
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gomodule/redigo/redis"

	"github.com/lualock/lualock/internal/fifo"
)

// connection is the state of a pipe's connection, from its dial until it is
// dropped. pipe.mu guards the fields, except where a comment says otherwise.
type connection struct {
	number uint64       // no other connection has it; never changes
	redis  redis.Conn   // redigo lets one writer and one reader share it
	socket *peekingConn // nil unless lone callers may read; never changes

	inFlight   fifo.Queue[owedReply]
	perLane    [lanes]int  // how many of inFlight each lane has
	leftBehind [lanes]bool // the latest batch had no room for some of the lane's calls

	reading        bool          // whoever set it owns unacknowledged, and may receive
	unpark         chan struct{} // wakes a parked reader; see parkReader
	unacknowledged []*call       // calls that have their reply, but still need the reply to the batch's WAIT

	writing bool // whoever set it owns writer, and may send
	writer  batchWriter

	gathering gathering

	// admitted is set by the first reply or timeout. Until then only one call is written. A server that has too
	// many clients sends an error and hangs up. A long write would then fail before we had read that error.
	admitted bool
	answered bool // a reply has come

	scripts scriptLoader

	// fatalReply is the error reply which showed that the connection must be replaced. After it nothing more is
	// written. We still read the replies to the calls in flight, so that a call which the server refused is not
	// taken for one whose reply was lost.
	fatalReply error

	replied    bool      // a reply has come since the watchdog last looked
	quietSince time.Time // when the present wait for a reply began, roughly
}

// connections counts those that were ever opened.
var connections atomic.Uint64

// owedReply stands for a command that was written and is not yet answered. A merged command has one for each of its
// calls, so that each call still counts in its lane's window and has its own timeout.
type owedReply struct {
	call       *call // nil if nobody waits for the reply
	sent       time.Time
	script     *Script // that the command runs, if any
	loads      bool    // the command sends that script's source, and not its hash
	lane       Lane
	isWait     bool // the command is the WAIT that ends a batch
	first      bool // it begins a batch
	alone      bool // nothing else was in flight or in its batch
	loadAtSend load

	part, parts int16 // which of the command's calls this is, from 0, and how many there are
}

// serve writes batches to conn until it is dropped.
func (p *pipe) serve(conn redis.Conn) {
	cn := &connection{number: connections.Add(1), redis: conn, reading: true, unpark: make(chan struct{}, 1)}
	if direct, ok := conn.(directConn); ok && p.cfg.replicas == 0 {
		cn.socket = direct.socket
	}
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.current = cn
		p.window.size = min(p.window.size, firstWindow) // this may be another route or another server
	}
	p.mu.Unlock()
	if closed {
		_ = conn.Close()
		return
	}

	readerDone := make(chan struct{})
	go func() {
		defer close(readerDone)
		p.read(cn)
	}()
	defer func() { <-readerDone }()

	for p.write(cn) {
		<-p.wake
		// Yield, so that callers that are ready to run can add their calls to this batch. That saves most of the
		// system calls, here and on the server.
		runtime.Gosched()
	}
}

// write sends the queued calls as one batch. It reports false if cn was dropped.
func (p *pipe) write(cn *connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A pipe that waits for replicas has one batch in flight at a time. If a replica stalls, a second batch would
	// have to wait for the first batch's WAIT as well as its own.
	if p.current == cn && cn.fatalReply == nil && !cn.writing && (cn.inFlight.Len() == 0 || p.cfg.replicas == 0) && !p.shouldGather(cn) {
		p.writeLocked(cn)
	}
	return p.current == cn
}

// writeLocked fills one batch and writes it. p.mu must be held. It is unlocked during the write, and locked again afterwards.
func (p *pipe) writeLocked(cn *connection) {
	now := time.Now()
	if cn.inFlight.Len() == 0 {
		cn.quietSince = now
	}
	var dismissed unsent
	p.fillBatch(cn, &dismissed, now)
	if cn.inFlight.Len() == 1 {
		cn.inFlight.At(0).alone = true
	}
	if cn.inFlight.Len() > 0 {
		cn.unparkReader()
	}
	cn.writing = true
	p.mu.Unlock()
	p.failUnsent(&dismissed)
	if err := cn.writer.flush(cn.redis); err != nil {
		p.drop(cn, err)
	}
	p.mu.Lock()
	cn.writing = false
}

// drop closes the connection, and fails the calls in flight with cause. The server may or may not have run them.
func (p *pipe) drop(cn *connection, cause error) {
	p.mu.Lock()
	if p.current != cn {
		p.mu.Unlock()
		return
	}
	p.current = nil
	cn.unparkReader() // a parked reader must wake up in order to exit
	p.countFailure(cause)
	// A server may close a connection that has worked, for example because it is idle. That alone does not make the
	// server unreachable.
	if !cn.answered || errors.Is(cause, errSilent) || Code(cn.fatalReply) == "MAXCLIENTS" {
		p.contact = contact{at: time.Now(), failed: true}
	}
	// A server that has too many clients refuses the whole connection with one reply, and runs none of its commands.
	turnedAway := Code(cn.fatalReply) == "MAXCLIENTS"
	// In TLS 1.3 we learn only after our first write that the server rejects our certificate. On some connections
	// we only see it hang up, and mark the call as unanswered. But if the server has never answered on this pipe,
	// none of those attempts can have run.
	neverLetIn := !p.everAnswered && isTLSRefusal(cause) && strings.Contains(cause.Error(), "certificate")
	var calls []*call
	for cn.inFlight.Len() > 0 {
		if c := cn.inFlight.Pop().call; c != nil {
			if neverLetIn {
				c.Unanswered = time.Time{} // the call fails permanently, so this only saves its clean-up
			} else if !turnedAway {
				c.markUnanswered()
			}
			calls = append(calls, c)
		}
	}
	p.mu.Unlock()
	p.fail(cause, calls...)
	_ = cn.redis.Close()
	p.wakeWriter()
}

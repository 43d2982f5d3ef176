package wire

import (
	"time"

	"github.com/gomodule/redigo/redis"
)

// fillBatch moves queued calls into the next batch, as far as each lane has room. Calls that must not be written go
// to dismissed. p.mu must be held.
func (p *pipe) fillBatch(cn *connection, dismissed *unsent, now time.Time) {
	for _, lane := range [...]Lane{Urgent, Upkeep, Polling, Ordinary} {
		queue, leaving := &p.queued[lane], cn.writer.leaving[:0]
		for room := p.room(cn, lane); room > 0 && queue.Len() > 0; {
			backedUp := cn.answered && queue.Len() > room
			// We check for a cancellation and add the call to the batch in one step, under p.mu. So a cancelled
			// call is never written after a call that was sent after the Cancel.
			if c := queue.Pop(); !p.dismiss(dismissed, c, backedUp, now) {
				leaving = append(leaving, c)
				room--
			}
		}
		for rest := leaving; len(rest) > 0; {
			n := mergeable(rest)
			p.addCommand(cn, rest[:n], now)
			rest = rest[n:]
		}
		cn.writer.leaving, cn.leftBehind[lane] = emptied(leaving), queue.Len() > 0
	}
	if p.cfg.replicas > 0 && len(cn.writer.batch) > 0 {
		// This is shorter than silenceTimeout, so that a stalled replica does not look like a dead server.
		limit := max(1, p.cfg.timeout.Milliseconds()/4)
		cn.add(command{name: "WAIT", args: []any{p.cfg.replicas, limit}}, owedReply{isWait: true, sent: now})
	}
}

// addCommand adds one command, for one call or for several that are merged.
func (p *pipe) addCommand(cn *connection, calls []*call, now time.Time) {
	first := calls[0]
	owed := owedReply{lane: first.Lane, sent: now, loadAtSend: p.window.loadOf(cn.inFlight.Len())}
	if first.asking {
		cn.add(command{name: "ASKING"}, owed)
	}
	cmd := command{name: first.Command, parts: len(calls)}
	if owed.script = first.Script; owed.script != nil {
		if len(calls) > 1 {
			owed.script = first.Merged
		}
		cmd.name, cmd.script = "EVALSHA", owed.script.hash
		if owed.loads = cn.scripts.sendsSource(owed.script, first.noScripts); owed.loads {
			cmd.name, cmd.script = "EVAL", owed.script.source
		}
	}
	for i, c := range calls {
		if c.Lane == Upkeep && c.lastFault == nil && c.retries == 0 && !c.merging.apart {
			c.deadline = now.Add(p.cfg.timeout) // a renewal's timeout begins with its first attempt
		}
		if i > 0 {
			owed.loadAtSend = p.window.loadOf(cn.inFlight.Len())
		}
		c.Sent, cmd.args = now, c.Args
		owed.call, owed.part, owed.parts = c, int16(i), int16(len(calls))
		cn.add(cmd, owed)
	}
}

func (cn *connection) add(cmd command, owed owedReply) {
	owed.first = len(cn.writer.batch) == 0
	cn.writer.batch = append(cn.writer.batch, cmd)
	cn.inFlight.Push(owed)
	cn.perLane[owed.lane]++
}

// command is the part of a call that the writer needs. It is a copy, because the call can time out or be answered
// while the writer is still busy. The call then belongs to its next owner.
type command struct {
	name   string
	script any // the hash or the source, which goes before args
	args   []any
	parts  int // if it is above 1, this many commands in a row are written as one merged command
}

// batchWriter holds the buffers that the writer reuses.
type batchWriter struct {
	leaving []*call
	batch   []command
	args    []any
}

func (w *batchWriter) flush(conn redis.Conn) error {
	if len(w.batch) == 0 {
		return nil
	}
	for rest := w.batch; len(rest) > 0; {
		cmd := rest[0]
		if cmd.parts > 1 {
			w.args = appendMerged(append(w.args[:0], cmd.script), rest[:cmd.parts])
			cmd.args = w.args
		} else if cmd.script != nil {
			w.args = append(append(w.args[:0], cmd.script), cmd.args...)
			cmd.args = w.args
		}
		if err := conn.Send(cmd.name, cmd.args...); err != nil {
			return err
		}
		rest = rest[max(1, cmd.parts):]
	}
	w.batch = emptied(w.batch)
	return conn.Flush()
}

// emptied clears a buffer for reuse. It returns nil for a very large buffer, so that one burst does not keep its
// memory forever.
func emptied[T any](buffer []T) []T {
	if cap(buffer) > 2*baseWindow {
		return nil
	}
	clear(buffer)
	return buffer[:0]
}

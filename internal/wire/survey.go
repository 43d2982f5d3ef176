package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

var errNoSlots = errors.New("the Cluster has no slots assigned")

// survey is one search for the current slot map. It asks one node after another, and still accepts the answer of a
// slow node after it has asked the next. The goroutine that awaits it owns it.
type survey struct {
	router  *Router
	ctx     context.Context // ends with the survey
	cancel  context.CancelFunc
	known   *slotMap // the map that answers are compared with; nil if any answer will do
	sources []source // not asked yet
	open    int      // asked, and yet to answer
	answers chan surveyAnswer

	doubtful     bool     // a node has failed, or the last survey did not find the Cluster alive
	presumedGone bool     // no survey has for goneAfter, so the URL decides unless this one finds it alive
	answered     []string // the nodes whose answers continue the known map
	alive        bool     // the outcome: the Cluster is still there
}

// source is a node to ask, and how.
type source struct {
	addr string
	// ownConnection says to ask on a new connection, and to close it afterwards. That resolves a host name again,
	// leaves no pipe behind, and disturbs no call if the node hangs up.
	ownConnection bool
	// decides says that the node's answer can be accepted even if it describes another Cluster.
	decides bool
	// inURL marks a host of the URL. Once the Cluster is presumed gone, such a host's answer is accepted even
	// without decides. The exception is a node that left our Cluster and still has the same ID, formerID.
	inURL    bool
	formerID string
}

type surveyAnswer struct {
	source
	reply any
	err   error
}

// startSurvey begins a survey. When it returns, the first request is already queued on its pipe, unless that source
// uses its own connection.
func startSurvey(r *Router, known *slotMap, sources []source) *survey {
	s := &survey{router: r, known: known, sources: sources, answers: make(chan surveyAnswer, len(sources))}
	s.ctx, s.cancel = context.WithCancel(r.ctx)
	s.askNext()
	return s
}

func (s *survey) askNext() {
	if len(s.sources) == 0 {
		return
	}
	from := s.sources[0]
	s.sources = s.sources[1:]
	s.open++
	if from.ownConnection {
		s.router.background(func() {
			reply, err := s.askOnOwnConnection(from.addr)
			s.answers <- surveyAnswer{from, reply, err}
		})
		return
	}
	// The request is urgent, because the backlog that it would wait behind may be caused by slots that have moved.
	s.router.Start(Request{Node: from.addr, Command: "CLUSTER", Args: []any{"SLOTS"}, Lane: Urgent, Once: true}, func(response Response) {
		s.answers <- surveyAnswer{from, response.Reply, response.Err}
	})
}

func (s *survey) askOnOwnConnection(addr string) (reply any, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.router.cfg.Timeout)
	defer cancel() // which closes the connection
	conn, err := dialWithin(ctx, s.router.cfg.Dial, addr)
	if err != nil {
		return nil, &dialError{err}
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = errors.Join(conn.Send("CLUSTER", "SLOTS"), conn.Flush()); err == nil {
		reply, err = receive(conn)
	}
	if err != nil && ctx.Err() != nil {
		err = errTimeout
	}
	return reply, err
}

// await returns the first answer that keeps most of the known map, once it is sure that the Cluster is still there.
// If there is no such answer, it waits for every node and returns the closest answer. If no answer is usable, it
// returns a fault, and prefers a permanent one.
func (s *survey) await() (_ *slotMap, fault error) {
	defer s.cancel()
	var best, closest, byURL *slotMap
	closestWeight := 0
	for ; s.open > 0; s.askNext() {
		var answer surveyAnswer
		select {
		case answer = <-s.answers:
			s.open--
		case <-time.After(refreshInterval):
			// A node that hangs must not delay the news of a failover.
			if s.doubtful = true; best != nil && len(s.sources) == 0 && !s.presumedGone {
				return best, nil
			}
			continue
		case <-s.ctx.Done():
			return nil, ErrClosed
		}
		slots, err := answer.slots()
		if err == nil && s.known == nil {
			s.alive = true
			return slots, nil
		}
		if err == nil {
			switch kept := continuityOf(slots, s.known, answer.addr); {
			case kept.isClear(s.known):
				best, s.answered = cmp.Or(best, slots), append(s.answered, answer.addr)
			case kept.weight() > closestWeight || kept.weight() == closestWeight && answer.decides:
				// The URL's hosts are asked last and win a tie, since a new client would go by them.
				closest, closestWeight = slots, kept.weight()
			}
			if answer.inURL && (answer.formerID == "" || answer.formerID != slots.idOf(answer.addr)) {
				byURL = slots
			}
			err = fmt.Errorf("%s now belongs to another Cluster", answer.addr)
		}
		s.doubtful = s.doubtful || best == nil
		if s.alive = best != nil && s.mostMastersAnswered(best); s.alive {
			return best, nil
		}
		if fault == nil || !isPermanent(fault) {
			fault = err
		}
	}
	if s.presumedGone && byURL != nil {
		return byURL, nil
	}
	if slots := cmp.Or(best, closest); slots != nil {
		return slots, nil
	}
	return nil, fault
}

// mostMastersAnswered reports whether the Cluster of this map is still there. One answer is enough unless the
// survey is doubtful. Then most masters must answer, because a node that is left over from a Cluster that has gone
// keeps giving its last map.
func (s *survey) mostMastersAnswered(slots *slotMap) bool {
	masters := slices.DeleteFunc(distinct(s.answered), func(addr string) bool { return !slices.Contains(slots.masters, addr) })
	return !s.doubtful || 2*len(masters) > len(slots.masters)
}

func (a surveyAnswer) slots() (*slotMap, error) {
	if a.err != nil {
		return nil, a.err
	}
	slots, err := parseSlots(a.reply, a.addr)
	if err == nil && !a.ownConnection {
		slots.viaPipe = a.addr
	}
	return slots, err
}

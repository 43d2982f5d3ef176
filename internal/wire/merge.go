package wire

// For a short script, starting it costs the server more than running it. So adjacent calls of the same script in a
// batch are sent as one merged command, if their requests allow it.
//
// A sharding proxy looks like one server. It sends a merged command to the shard of its first key, where the other
// keys may not exist. So we trust only the answer 1 from a merged command. A call with any other answer is sent
// again alone. If it then gets a 1, merging gave a wrong answer, and the Router never merges again.

// maxMerged keeps a merged command short, since the server does nothing else while it runs.
const maxMerged = 128

// merging is a call's state for merged commands.
type merging struct {
	allowed bool // for the next attempt
	slot    int  // of its key, or 0 if there is no Cluster
	apart   bool // a merged attempt has not succeeded, so the call goes alone from now on
	doubted bool // no transient reply explains that failure, so merging may be the cause
}

// planMerging decides whether the call's next attempt may be merged, and with which others.
func (r *Router) planMerging(c *call) {
	m := &c.merging
	m.allowed, m.slot = c.Merged != nil && c.Replicas == 0 && !c.asking && !m.apart && !r.mergingDisabled.Load(), 0
	if m.allowed && !r.topology.isOneServer() {
		m.slot = slotOf(c.Key)
	}
}

// mergeable returns how many of the calls, from the first on, can go as one command.
func mergeable(calls []*call) (n int) {
	first := calls[0]
	for n = 1; n < min(len(calls), maxMerged) && first.merging.allowed; n++ {
		c := calls[n]
		if c.merging != first.merging || c.Merged != first.Merged || len(c.Args) != len(first.Args) || c.Args[0] != first.Args[0] {
			break
		}
	}
	return n
}

// appendMerged appends the arguments of the one command that stands for all the parts.
func appendMerged(args []any, parts []command) []any {
	keys := parts[0].args[0].(int)
	args = append(args, keys*len(parts))
	for _, part := range parts {
		args = append(args, part.args[1:1+keys]...)
	}
	args = append(args, len(parts))
	for _, part := range parts {
		args = append(args, part.args[1+keys:]...)
	}
	return args
}

// deliverMerged takes one call's answer from the reply to a merged command. It finishes the call if the answer is
// 1, and otherwise sends the call again alone.
func (p *pipe) deliverMerged(cn *connection, owed owedReply, reply any, err error) {
	c := owed.call
	var answer any
	if answers, _ := reply.([]any); len(answers) == int(owed.parts) {
		answer = answers[owed.part]
	}
	switch {
	case answer == int64(1):
		c.Reply, c.Err, c.Connection = answer, nil, cn.number
		p.cfg.settle(c)
		return
	case err != nil:
		c.noteRefusal(Code(err))
	case answer != int64(0):
		c.MayHaveWritten = true
	}
	c.merging = merging{apart: true, doubted: err == nil || isPermanent(err) && Code(err) != "NOSCRIPT"}
	p.send(c)
}

// refutesMerging reports whether a finished call succeeded alone after it had failed in a merged command. A call
// that has had a fault or a redirect proves nothing, since its two attempts may have gone to different servers.
func (c *call) refutesMerging() bool {
	return c.merging.doubted && c.Reply == int64(1) && c.lastFault == nil && c.retries == 0
}

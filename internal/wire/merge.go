package wire

// Starting a script costs the server more than a short one's work does. So calls for one script
// that stand next to each other in a batch go as one command, if their requests allow it.
//
// A sharding proxy looks like one server, and sends that command to the shard of its first key,
// where the other keys do not exist. So of a merged command's answers only a 1 is believed. Any
// other call is sent again alone, and if it then gets a 1, the Router never merges again.

// maxMerged keeps a merged command short, since the server does nothing else while it runs.
const maxMerged = 128

// merging is a call's part in all this.
type merging struct {
	allowed bool // for the next attempt
	slot    int  // of its key, or 0 if there is no Cluster
	apart   bool // a merged attempt has not succeeded, so the call goes alone from now on
	doubted bool // and no passing fault explains that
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

// deliverMerged gives a call its success from the reply to a merged command, or sends it again alone.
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

// refutesMerging reports whether a finished call got by itself what it did not get when merged.
// A call that has been through a fault or a redirect shows nothing: the server may have changed.
func (c *call) refutesMerging() bool {
	return c.merging.doubted && c.Reply == int64(1) && c.lastFault == nil && c.retries == 0
}

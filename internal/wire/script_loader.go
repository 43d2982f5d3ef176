package wire

// maxNoScripts is how many NOSCRIPT replies make a call send the source for itself. Another call's
// source may have been refused, or a proxy may have given it to another server.
const maxNoScripts = 2

// scriptLoader chooses the calls on a connection that send a script's source. A restarted server
// answers NOSCRIPT to every call in flight, but needs only one copy: it runs commands in order,
// so all that are written after that copy can go by the hash. The zero value is ready to use.
type scriptLoader struct {
	// missing has the scripts that the server lacks, and for each whether a copy is on its way.
	missing map[*Script]bool
}

// sendsSource reports whether a command is to have the script's source, after its call has had so many NOSCRIPT replies.
func (l *scriptLoader) sendsSource(script *Script, noScripts int) bool {
	if onItsWay, isMissing := l.missing[script]; isMissing && !onItsWay {
		l.missing[script] = true
		return true
	}
	return noScripts >= maxNoScripts
}

// replied takes in a reply, whose code is "" unless it is an error.
func (l *scriptLoader) replied(owed owedReply, code string) {
	switch {
	case owed.loads:
		delete(l.missing, owed.script)
	case code == "NOSCRIPT" && owed.script != nil && !l.missing[owed.script]:
		if l.missing == nil {
			l.missing = map[*Script]bool{}
		}
		l.missing[owed.script] = false
	}
}

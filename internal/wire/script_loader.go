package wire

// maxNoScripts is the number of NOSCRIPT replies after which a call sends the script's source itself. It cannot rely on another
// call forever: the server may have refused that call, or a proxy may have sent it to another server.
const maxNoScripts = 2

// scriptLoader chooses which calls on a connection send a script's source. A restarted server answers NOSCRIPT to
// every call in flight, but it needs the source only once. It runs commands in order, so every call that is written
// after the source can use the hash. The zero value is ready to use.
type scriptLoader struct {
	// missing has the scripts that the server lacks, and for each whether a copy is on its way.
	missing map[*Script]bool
}

// sendsSource reports whether a command must send the script's source. noScripts is the number of NOSCRIPT replies
// that its call has had.
func (l *scriptLoader) sendsSource(script *Script, noScripts int) bool {
	if onItsWay, isMissing := l.missing[script]; isMissing && !onItsWay {
		l.missing[script] = true
		return true
	}
	return noScripts >= maxNoScripts
}

// replied updates the loader with a reply. code is "" unless the reply is an error.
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

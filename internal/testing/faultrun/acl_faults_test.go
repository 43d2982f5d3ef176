//go:build unix

package faultrun

import (
	"math/rand/v2"
	"time"
)

// aclFaults take rights from the workers' user. Each denies something that a script
// needs before its first write. To deny a single command that comes later, such
// as PEXPIRE, is a mistake that the manual warns of: it stops a script halfway.
var aclFaults = []fault{
	{kind: "ACL: no scripts", apply: deny("-@scripting")},
	{kind: "ACL: no hashes", apply: deny("-@hash")}, // a plain ERR from inside a script that finds a queue
	{kind: "ACL: no queue or fence keys", apply: deny(onlyLockKeys()...)},
}

func onlyLockKeys() []any {
	rules := []any{"resetkeys"}
	for _, j := range allJobs {
		for _, name := range j.names {
			rules = append(rules, "~"+name)
		}
	}
	return rules
}

func deny(rules ...any) func(*run, *rand.Rand) {
	return func(r *run, random *rand.Rand) {
		began := now()
		for _, s := range r.data {
			s.Do("ACL", append([]any{"SETUSER", "default"}, rules...)...)
		}
		time.Sleep(between(random, shortTTL, shortTTL*3/2))
		for _, s := range r.data {
			s.Do("ACL", "SETUSER", "default", "resetkeys", "allkeys", "+@all")
			// A Sentinel may have had the denial saved meanwhile. A server with no file refuses this.
			_, _ = s.Try("CONFIG", "REWRITE")
		}
		r.denials = append(r.denials, span{began, now()})
	}
}

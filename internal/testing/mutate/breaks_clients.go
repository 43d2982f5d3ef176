package main

import "strings"

// scenario chooses the scenarios whose names contain the words, for one language's driver.
func scenario(language, driver, words string) test {
	return test{"clients/scenarios", "^Test" + language + "$/^" + driver + "$/" + strings.ReplaceAll(words, " ", "_")}
}

func inNode(words string) test   { return scenario("Node", "ioredis", words) }
func inPython(words string) test { return scenario("Python", "asyncio-newest", words) }

const (
	node   = "clients/node/src/"
	python = "clients/python/src/lualock/"
)

// nodeBreaks break each timing rule of docs/protocol.md, to show that the scenarios can fail.
var nodeBreaks = []mutation{
	{"Node client, rule 1: a lease counts from its reply", node + "claim.js",
		"return { reply, sentAt };", "return { reply, sentAt: Moment.now() };",
		inNode("a lease counts from its request")},
	{"Node client, rule 1: no margin", node + "lock.js",
		"sentAt.plus(lease - ttl / 10)", "sentAt.plus(lease)",
		inNode("a lease counts from its request")},
	{"Node client, rule 1: the wall clock is ignored", node + "time.js",
		", this.wall - now.wall)", ")",
		inNode("a suspension past the lease")},
	{"Node client, rule 1: a late grant is used", node + "wait.js",
		"if (this.#cameInTime(answer)) return answer;", "return answer;",
		inNode("a grant that comes too late")},
	{"Node client, rule 2: renewals come too seldom", node + "lock.js",
		"const due = Moment.now().plus(ttl / 3);", "const due = Moment.now().plus(ttl / 2);",
		inNode("renews every third")},
	{"Node client, rule 2: no timer for the deadline during a renewal", node + "lock.js",
		"this.#renew();\n      this.#schedule();", "this.#renew().then(() => this.#schedule());",
		inNode("while a renewal hangs")},
	{"Node client, rule 2: the signal does not read the clock", node + "lock.js",
		"checkOnRead(this.#controller.signal, () => this.#isHeld());", "",
		inNode("the first check after a pause")},
	{"Node client, rule 3: a 0 does not end the hold", node + "lock.js",
		"this.#lose('its key is gone or has another holder');", "",
		inNode("a renewal that answers 0")},
	{"Node client, rule 3: a lost lock is not released", node + "lock.js",
		"const loss = this.#loss;", "const loss = this.#loss;\n    if (loss) throw loss;",
		inNode("a 1 that comes after the deadline")},
	{"Node client, rule 4: MASTERDOWN is not transient", node + "wire/faults.js",
		"'MASTERDOWN', ", "",
		inNode("every transient reply")},
	{"Node client, rule 5: an acquire in flight is not cleaned up", node + "claim.js",
		" || this.#acquireInFlight ?", " ?",
		inNode("cancelled while its grant")},
	{"Node client, rule 6: a renewal follows the release", node + "claim.js",
		"wanted: () => !this.#released && wanted(),", "wanted,",
		inNode("no EVAL of a renewal")},
	{"Node client, rule 7: a refused release excuses a 0", node + "claim.js",
		"error.unanswered && error.leftInTime", "true",
		inNode("only an attempt that may have run")},
	{"Node client, rule 7: a release after the deadline excuses a 0", node + "claim.js",
		"error.unanswered && error.leftInTime", "error.unanswered",
		inNode("left after the deadline")},
	{"Node client keeps the token of a place left behind", node + "claim.js",
		"!answer.granted || !this.#mayHavePlace ||", "true ||",
		inNode("does not hide a revocation")},
	{"Node client hands the lock to its own old place", node + "claim.js",
		"      if (this.#oldToken) {", "      if (false) {",
		inNode("its own old place")},
	{"Node client looks too seldom for a short TTL", node + "pause.js",
		"Math.max(lease / 3, MIN_PAUSE_WITH_PLACE)", "Infinity",
		inNode("within a third of its TTL")},
	{"Node client ignores hand-off messages", node + "subscriber.js",
		"this.#waiters.get(message)?.(true);", "",
		inNode("a message wakes a waiter")},
	{"Node client does not ask the Sentinels again", node + "wire/sentinel.js",
		"survey.startedAt + MAX_SURVEY_AGE", "Infinity",
		inNode("a Sentinel failover is followed")},
}

var pythonBreaks = []mutation{
	{"Python client ignores the wall clock", python + "_clock.py",
		", self.wall - time.time())", ", 1e12)",
		inPython("a suspension past the lease")},
	{"Python client counts an extension from its reply", python + "_hold.py",
		"sent = call.requests[-1].sent", "sent = Moment.now()",
		inPython("an extension counts from its request")},
	{"Python client excuses a refused release", python + "_hold.py",
		"in_time and last.effect is Effect.UNANSWERED", "in_time",
		inPython("only an attempt that may have run")},
	{"Python client lets a release overtake its acquire", python + "_claim.py",
		"if unsure is not None:\n", "if unsure := None:\n",
		inPython("cancelled while its request")},
	{"Python client renews past the maximum hold", python + "_hold.py",
		"lease = min(ttl, self._hold_end.remaining())", "lease = ttl",
		inPython("past the maximum hold")},
	{"Python client stops at dead waiters", python + "_wait.py",
		"or not answer.unfinished or", "or True or",
		inPython("any number of dead waiters")},
	{"Python client looks too seldom for a short TTL", python + "_wait.py",
		"max(self._claim.terms.first_lease / 3, MIN_PAUSE)", "pause",
		inPython("within a third of its TTL")},
	{"Python client keeps the token of a place left behind", python + "_claim.py",
		"if self._may_have_place and not call.queued:", "if False:",
		inPython("does not hide a revocation")},
	{"Python client hands the lock to its own old place", python + "_hold.py",
		"if self._claim.old_tokens:", "if False:",
		inPython("its own old place")},
}

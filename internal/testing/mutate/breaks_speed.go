package main

func merging(name string) test { return in("internal/protocol", name) }

// speedBreaks are in the shortcuts: merged commands, the fast path for a free name, and a caller's own I/O.
var speedBreaks = []mutation{
	{"speed: a merged 0 is believed", "internal/wire/merge.go",
		"case answer == int64(1):", "case answer != nil:",
		merging("BehindAShardingProxyOnlyMergedSuccessesAreBelieved")},
	{"speed: merging goes on behind a sharding proxy", "internal/wire/resend.go",
		"r.mergingDisabled.Store(true)", "",
		merging("BehindAShardingProxyOnlyMergedSuccessesAreBelieved")},
	{"speed: a call gets another's answer", "internal/wire/merge.go",
		"answers[owed.part]", "answers[0]",
		merging("MergedReleasesEachGetTheirOwnAnswer")},
	{"speed: calls for several slots are merged", "internal/wire/merge.go",
		"m.slot = slotOf(c.Key)", "",
		merging("OnAClusterOnlyCallsForOneSlotAreMerged")},
	{"speed: a merged reply that a proxy lost counts as a refusal", "internal/wire/merge.go",
		"c.noteRefusal(Code(err))", "",
		merging("ALostReplyToAMergedCommandCountsForEachCall")},
	{"speed: a merged release does not compare the token", "internal/protocol/merged_release.lua",
		"and token == (values", "and (values",
		merging("MergedReleasesEachGetTheirOwnAnswer")},
	{"speed: a merged release passes over the waiters", "internal/protocol/merged_release.lua",
		"redis.call('EXISTS', unpack(queues)) == 0", "true",
		merging("AMergedReleaseHandsItsLockOnAndKeepsAMinimumHold")},
	{"speed: a try on a free name jumps the queue", "scripts/src/acquire.lua",
		"KEYS[1], queue_key or name)", "KEYS[1])",
		in("scripts", "TheFastPathIsOnlyForAFreeNameWithNoQueue")},
	{"speed: a caller that may give up blocks in a read", "internal/wire/direct.go",
		"if cn.socket.awaitWholeReply()", "if true",
		wire("ALoneCallerCanGiveUp")},
	{"speed: a small batch waits for a whole round trip", "internal/wire/gather.go",
		"g.timerSet, g.overdue = false, g.on", "g.timerSet = false",
		wire("ASmallBatchWaitsOnlyBehindManyCallsAndOnlyBriefly")},
}

package main

const (
	java   = "clients/java/lualock/src/main/java/io/github/lualock/internal/"
	spring = "clients/java/lualock-spring-boot-starter/src/main/java/io/github/lualock/spring/"
)

func inJava(words string) test { return scenario("Java", "jedis-newest", words) }

var (
	javaOnLettuce = test{"clients", "^TestJavaClientPassesItsOwnTests$/newest/lettuce"}
	javaOnJedis   = test{"clients", "^TestJavaClientPassesItsOwnTests$/newest/jedis"}
	starter       = test{"clients", "^TestJavaStarterPassesItsOwnTests$/newest/jedis"}
)

var javaBreaks = []mutation{
	{"Java client, rule 1: a lease counts from its reply", java + "Claim.java",
		"Fault.of(failure), sentAt.get())", "Fault.of(failure), Moment.now())",
		inJava("a lease counts from its request")},
	{"Java client, rule 2: a check does not read the clock", java + "HoldState.java",
		"if (!ended && deadline.hasPassed()) {", "if (!ended && deadline.remaining() < -1000) {",
		inJava("a lease counts from its request")},
	{"Java client, rule 5: an acquire with no reply is not released", java + "Claim.java",
		"if (mayHaveHold || mayHavePlace) {", "if (mayHavePlace || trustedUntil != null) {",
		inJava("a try whose replies are all lost")},
	{"Java client, rule 6: a release overtakes its token's requests", java + "Claim.java",
		"earlier = Map.copyOf(pending);", "earlier = Map.of();",
		inJava("no EVAL of an acquire follows")},
	{"Java client, rule 6: Lettuce writes a command that was given up", java + "lettuce/LettuceServer.java",
		"command.cancel(false)", "command.isDone()",
		javaOnLettuce},
	{"Java client, rule 7: a refusal excuses a 0", java + "Release.java",
		"fault.isUnanswered() && writtenInTime", "writtenInTime",
		inJava("only an attempt that may have run")},
	{"Java client, rule 7: Jedis writes a release to a closed connection", java + "jedis/JedisServer.java",
		"Duration.ofMillis(100)", "Duration.ofDays(1)",
		javaOnJedis},
	{"Java client: it stays with the old master", java + "wire/SentinelMaster.java",
		"address.equals(sentinels.master()) && ", "",
		inJava("a Sentinel failover is followed")},
	{"Java client: it believes a stranger at a learnt Sentinel's address", java + "wire/Roster.java",
		"peer != null && !peer.id().equals(id)", "peer != null && id.isEmpty()",
		javaOnJedis},
	{"Java client: closing releases a lock whose work still runs", java + "HoldState.java",
		"taker == Thread.currentThread() || !taker.isAlive()", "taker != null",
		javaOnJedis},
	{"Java client: a virtual thread gives up its carrier to wait for the timer", java + "Background.java",
		"synchronized Future<?> schedule(", "Future<?> schedule(",
		javaOnJedis},
	{"Java client: a virtual thread gives up its carrier to add a callback", java + "Background.java",
		"synchronized void callBack(", "void callBack(",
		javaOnJedis},
}

var springBreaks = []mutation{
	{"Java starter: an open transaction does not keep the lock", spring + "LockedCall.java",
		"CommitGuard.keepIfInTransaction(lock);", "",
		starter},
	{"Java starter: a commit does not ask Redis", spring + "CommitGuard.java",
		"Hold::extend", "Hold::check",
		starter},
	{"Java starter: an early transaction goes around the lock", spring + "LockedAdvisor.java",
		"reduce(ORDER, Math::min)", "reduce(ORDER, Math::max)",
		starter},
	{"Java starter: the factory stops first", spring + "LockerLifecycle.java",
		"locker.stop(timeout);", "",
		starter},
}

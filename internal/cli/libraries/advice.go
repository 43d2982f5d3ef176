package libraries

// The advice is for someone on call. It says what the key is, why it can stay, and how to free it.

// revoke is safer than DEL: it does nothing if the lock has passed to a new holder since the reader saw it.
const revoke = "Stop the holder, then run `lualock revoke NAME --token VALUE`"

const (
	redissonLock = "This is a Redisson lock. " +
		"Unless it was taken with a lease, Redisson renews it while the holder's process runs, even if the thread has ended. " +
		"Stop the holder, then call forceUnlock() on the same kind of lock (such as getLock or getFairLock), " +
		"or run `DEL NAME`, which does not wake the waiters."
	redissonReadWrite = "This is a Redisson read-write lock. " +
		"Unless it was taken with a lease, Redisson renews it for as long as any holder's process runs. " +
		"Stop every holder, then call forceUnlock() on readLock() or writeLock(), whichever `HGET NAME mode` names, " +
		"or run `DEL NAME`, which does not wake the waiters."
	redissonQueue = "This is the queue of waiters for a Redisson fair lock. " +
		"It has no expiry, and Redisson drops a dead waiter only when the lock is next used after that waiter's deadline. " +
		"If nobody is waiting, you can DEL it together with its redisson_lock_timeout key."
	redissonTimeouts = "This holds the deadlines of the waiters for a Redisson fair lock. " +
		"It has no expiry, and Redisson drops a dead waiter only when the lock is next used after that waiter's deadline. " +
		"If nobody is waiting, you can DEL it, but only together with its redisson_lock_queue key: " +
		"a dead waiter that has no deadline blocks the lock for ever."
	redissonLatch = "Redisson keeps the result of an unlock here, so that an unlock that is sent twice counts once. " +
		"It blocks nobody and expires by itself, so leave it."
	redissonReadTimeout = "Redisson keeps one reader's lease on a read-write lock here. " +
		"It goes when that reader unlocks or its lease ends, so leave it, and free the lock itself if you must."
	redissonFence = "This is the counter of a Redisson fenced lock. It is meant to stay for ever, and blocks nobody. " +
		"Never delete it or give it an expiry: the fencing tokens would start again at 1, below those already in use."

	shedLock = "This is a ShedLock lock on a scheduled job, and its value names the host that took it. " +
		"It stays until lockAtMostFor has passed if the job hangs or dies, and until lockAtLeastFor has passed if the job ends early. " +
		revoke + "; a job that still runs would by default delete the next holder's lock when it ends."

	springIntegration = "This only looks like a lock of Spring Integration's RedisLockRegistry: other locks and ordinary data " +
		"can be a UUID too, so check that the name starts with your registry's key. " +
		"Such a lock expires after 60 seconds by default, unless its holder renews it. " +
		revoke + ", which does not wake the waiters of a PUB_SUB_LOCK registry."

	lock4jString = "Unless @Lock4j sets expire, lock4j renews it for as long as the holder's process runs. " +
		revoke + "."
	lock4j          = "This is a lock4j lock, taken through RedisTemplate. " + lock4jString
	lock4jOwnPrefix = "This only looks like a lock4j lock under your own lock-key-prefix, so check that setting first. " + lock4jString
	lock4jRedisson  = "This is a lock4j lock, taken through Redisson. " +
		"Unless @Lock4j sets expire, Redisson renews it for as long as the holder's process runs. " +
		"Stop the holder, then call Redisson's getLock(NAME).forceUnlock(), or run `DEL NAME`, which does not wake the waiters."

	pythonLock = "This only looks like a python-redis-lock lock, by its name and its random value. " +
		"That library sets no expiry by default, so the lock of a holder that died stays for ever. " +
		"Stop the holder, then call redis_lock.Lock(client, name).reset(), with the name after \"lock:\"; " +
		"`lualock revoke NAME --token VALUE` frees it too, but a blocked waiter is not woken and may wait for ever."
	pythonSignal = "python-redis-lock wakes a waiter through this list when it releases a lock. " +
		"It blocks nobody and expires after a second by default, so leave it."

	pottery = "This only looks like a pottery Redlock, by its name and its UUID. " +
		"Such a lock expires after 10 seconds by default, unless its holder extends it. " +
		revoke + " against each Redis master that the lock uses."

	nodeMutex = "This only looks like a redis-semaphore Mutex, by its name and its UUID. " +
		"The library renews such a lock while the holder's process runs, and by default it expires 10 seconds after the last renewal. " +
		revoke + "."
	nodeSemaphore = "This only looks like a redis-semaphore Semaphore, by its name and type; each member would be one permit. " +
		"The library renews a permit while its holder's process runs, and by default it lapses 10 seconds after the last renewal. " +
		"Stop the holder, then run `ZREM NAME MEMBER`; DEL would free the other holders' permits too."
)

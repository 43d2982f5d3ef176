package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.lualock.Hold;
import io.github.lualock.LockOptions;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.Lock;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.provider.redis.spring.RedisLockProvider;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.support.locks.LockRegistry;

/** Shows what docs/java.md says of other libraries' locks on the same key. */
@Tag("neighbours")
class NeighboursTest extends AppTest {
    private final RedisConnectionFactory factory = app.getBean(RedisConnectionFactory.class);

    NeighboursTest() {
        super(Apps.start(List.of("lualock.shutdown-timeout=0")));
    }

    /** The other library has the key. We wait, and get the lock when it unlocks. */
    private Hold waitFor(String key, Runnable unlock) throws Exception {
        assertThat(locker.tryAcquire(key, LockOptions.defaults().withShared())).isEmpty();
        CompletableFuture<Hold> ours = inThread(() -> locker.acquire(key));
        eventually(() -> locker.inspect(key).waiters() == 1);
        unlock.run();
        return ours.get();
    }

    @Test
    void weWaitForRedissonAndItFailsOnOurKey() throws Exception {
        Config config = new Config();
        config.useSingleServer().setAddress(System.getenv("LUALOCK_URL"));
        RedissonClient redisson = Redisson.create(config);
        try {
            RLock theirs = redisson.getLock("job");
            theirs.lock();
            try (Hold ours = waitFor("job", theirs::unlock)) {
                assertThatThrownBy(theirs::tryLock).hasMessageContaining("WRONGTYPE");
                assertThatThrownBy(theirs::lock).hasMessageContaining("WRONGTYPE");
            }
        } finally {
            redisson.shutdown();
        }
    }

    @Test
    void redisLockRegistryAndWeExcludeEachOther() throws Exception {
        RedisLockRegistry registry = new RedisLockRegistry(factory, "locks");
        // Only the interface's method has the same signature in every version.
        Lock theirs = (Lock) LockRegistry.class.getMethod("obtain", Object.class).invoke(registry, "job");
        theirs.lock();
        try (Hold ours = waitFor("locks:job", theirs::unlock)) {
            assertThat(theirs.tryLock()).isFalse();
        }
        assertThat(theirs.tryLock()).isTrue();
        theirs.unlock();
        registry.destroy();
    }

    @Test
    void shedLocksRedisProviderAndWeExcludeEachOtherButItsLateUnlockIsSafeOnlyIfAsked() throws Exception {
        String key = "job-lock:default:job";
        LockConfiguration job = new LockConfiguration(Instant.now(), "job", Duration.ofMinutes(10), Duration.ZERO);
        for (boolean safeUpdate : List.of(true, false)) {
            LockProvider theirs = new RedisLockProvider.Builder(factory).safeUpdate(safeUpdate).build();
            try (Hold ours = waitFor(key, theirs.lock(job).orElseThrow()::unlock)) {
                assertThat(theirs.lock(job)).isEmpty();
            }

            SimpleLock overrun = theirs.lock(job).orElseThrow();
            redis.delete(key);
            Hold ours = locker.acquire(key);
            overrun.unlock();
            assertThat(redis.hasKey(key)).isEqualTo(safeUpdate);
            if (safeUpdate) {
                ours.release();
            }
        }
    }
}

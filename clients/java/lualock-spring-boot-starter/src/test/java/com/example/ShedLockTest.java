package com.example;

import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CyclicBarrier;
import java.util.stream.IntStream;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import org.junit.jupiter.api.Test;

class ShedLockTest extends AppTest {
    private static final Duration NONE = Duration.ZERO;
    private static final Duration LONG = Duration.ofMinutes(10);

    private final LockProvider provider = app.getBean(LockProvider.class);

    ShedLockTest() {
        super(Apps.start(List.of("lualock.shutdown-timeout=0")));
    }

    private Optional<SimpleLock> lock(Duration atMost, Duration atLeast) {
        return provider.lock(new LockConfiguration(Instant.now(), "job", atMost, atLeast));
    }

    @Test
    void oneOfEightRacingThreadsGetsTheJobsNameAsItsKey() {
        CyclicBarrier start = new CyclicBarrier(8);
        List<CompletableFuture<Optional<SimpleLock>>> threads = IntStream.range(0, 8).mapToObj(i -> inThread(() -> {
            start.await();
            return lock(LONG, NONE);
        })).toList();
        List<SimpleLock> won = threads.stream().flatMap(thread -> thread.join().stream()).toList();
        assertThat(won).hasSize(1);
        assertThat(redis.getExpire("job")).isBetween(500L, 600L);
        won.get(0).unlock();
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void aLeaseIsNotRenewedAndMayBeShorterThanOurs() {
        for (long millis : new long[] {50, 2}) {
            // A busy machine can make a grant of so short a lease come too late.
            eventually(() -> lock(Duration.ofMillis(millis), NONE).isPresent());
            eventually(() -> !redis.hasKey("job"));
        }
    }

    @Test
    void theMinimumCountsFromTheConfigurationsCreation() {
        Instant created = Instant.now().minusSeconds(200);
        provider.lock(new LockConfiguration(created, "job", LONG, Duration.ofSeconds(300))).orElseThrow().unlock();
        assertThat(redis.getExpire("job")).isBetween(50L, 100L);
        assertThat(lock(LONG, NONE)).isEmpty();
    }

    @Test
    void eachExtensionSpendsAHandleAndBringsItsOwnMinimum() {
        SimpleLock first = lock(Duration.ofMinutes(1), Duration.ofMinutes(1)).orElseThrow();
        SimpleLock second = first.extend(LONG, NONE).orElseThrow();
        assertThat(redis.getExpire("job")).isGreaterThan(500L);
        assertThatIllegalStateException().isThrownBy(first::unlock);
        SimpleLock third = second.extend(LONG, Duration.ofMinutes(5)).orElseThrow();
        third.unlock();
        assertThat(redis.getExpire("job")).isBetween(240L, 300L);
        assertThatIllegalStateException().isThrownBy(() -> third.extend(LONG, NONE));
    }

    @Test
    void aJobThatOverranLeavesTheNextHolderAloneAndKeepsItsOwnException() {
        SimpleLock late = lock(LONG, NONE).orElseThrow();
        redis.opsForValue().set("job", "next");
        assertThat(late.extend(LONG, NONE)).isEmpty();
        assertThat(redis.opsForValue().getAndDelete("job")).isEqualTo("next");

        Runnable job = () -> {
            redis.opsForValue().set("job", "next");
            throw new ArithmeticException();
        };
        assertThatThrownBy(() -> new DefaultLockingTaskExecutor(provider)
                .executeWithLock(job, new LockConfiguration(Instant.now(), "job", LONG, NONE)))
                .isInstanceOf(ArithmeticException.class);
        assertThat(redis.opsForValue().get("job")).isEqualTo("next");
    }
}

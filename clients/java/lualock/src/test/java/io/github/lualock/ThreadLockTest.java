package io.github.lualock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ThreadLockTest extends RedisTest {
    private final ThreadLock lock = locker.asLock("job", LONG);
    private int counter;

    @Test
    void aThreadEntersAgainThroughAnyViewAndTheLastUnlockReleases() throws Exception {
        lock.lock();
        redis.configResetStat();
        locker.asLock("job").lockInterruptibly();
        assertThat(lock.tryLock()).isTrue();
        assertThat(lock.tryLock(0, TimeUnit.SECONDS)).isTrue();
        for (int count = 4; count > 1; count--) {
            assertThat(lock.getHoldCount()).isEqualTo(count);
            lock.unlock();
        }
        assertThat(redis.info("commandstats")).doesNotContain("eval");
        assertThat(redis.get("job")).isEqualTo(lock.hold().token());
        lock.unlock();
        assertThat(redis.dbSize()).isZero();
        assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
    }

    @Test
    void anotherThreadNeitherEntersNorUnlocks() throws Exception {
        lock.lock();
        new Task<>(() -> {
            assertThat(lock.tryLock()).isFalse();
            assertThat(lock.tryLock(Long.MIN_VALUE, TimeUnit.DAYS)).isFalse();
            long start = System.nanoTime();
            assertThat(lock.tryLock(200, TimeUnit.MILLISECONDS)).isFalse();
            assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofMillis(200));
            assertThat(lock.getHoldCount()).isZero();
            assertThatThrownBy(lock::hold).isInstanceOf(IllegalMonitorStateException.class);
            return assertThatThrownBy(lock::unlock).isInstanceOf(IllegalMonitorStateException.class);
        }).result();
        lock.unlock();
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void lockKeepsItsPlaceThroughAnInterruptAndReturnsWithTheFlagSet() throws Exception {
        lock.lock();
        Task<Boolean> first = enqueue("job", () -> {
            lock.lock();
            counter = 1;
            lock.unlock();
            return Thread.interrupted();
        });
        Task<Integer> second = enqueue("job", () -> {
            lock.lock();
            int seen = counter;
            lock.unlock();
            return seen;
        });
        first.interrupt();
        assertThat(locker.inspect("job").waiters()).isEqualTo(2);
        lock.unlock();
        assertThat(first.result()).isTrue();
        assertThat(second.result()).isEqualTo(1);
    }

    @Test
    void theOtherWaitsThrowForAnInterruptAndLeaveNoKey() throws Exception {
        lock.lock();
        List<Task<Boolean>> waiters = List.of(enqueue("job", () -> lock.tryLock(Long.MAX_VALUE, TimeUnit.DAYS)), enqueue("job", () -> {
            lock.lockInterruptibly();
            return true;
        }));
        for (Task<Boolean> waiter : waiters) {
            waiter.interrupt();
            assertThatThrownBy(waiter::result).isInstanceOf(InterruptedException.class);
        }

        Thread.currentThread().interrupt();
        assertThatThrownBy(lock::lockInterruptibly).isInstanceOf(InterruptedException.class);
        assertThat(Thread.interrupted()).isFalse();
        lock.unlock();
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void aLostHoldIsNotEnteredAgainAndItsLastUnlockThrows() {
        lock.lock();
        redis.del("job");
        assertThatThrownBy(lock.hold()::extend).isInstanceOf(LockLostException.class);
        assertThatThrownBy(lock::lock).isInstanceOf(LockLostException.class);
        assertThatThrownBy(lock::unlock).isInstanceOf(LockLostException.class);
        assertThat(lock.getHoldCount()).isZero();
        assertThat(lock.tryLock()).isTrue();
        lock.unlock();
    }

    @Test
    void aThreadEntersOnlyWhatItsHoldCovers() {
        ThreadLock reading = locker.asLock("job", DEFAULTS.withShared());
        reading.lock();
        assertThatIllegalStateException().isThrownBy(lock::lock);
        assertThatIllegalStateException().isThrownBy(locker.asLock("job", DEFAULTS.withSemaphore(2))::lock);
        reading.unlock();

        lock.lock();
        assertThatIllegalStateException().isThrownBy(locker.asLock("job", DEFAULTS.withFence())::lock);
        reading.lock();
        reading.unlock();
        lock.unlock();
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void lockThrowsWhenTheOptionsLongestWaitIsOver() {
        redis.set("job", "rival");
        assertThatThrownBy(locker.asLock("job", DEFAULTS.withMaxWait(Duration.ofMillis(50)))::lock).isInstanceOf(LockHeldException.class);
        assertThatThrownBy(lock::newCondition).isInstanceOf(UnsupportedOperationException.class);
    }

    @Test
    void threadsOnTwoLockersKeepAnExactCountInAPlainField() throws Exception {
        try (Locker other = open(null, null)) {
            List<Task<Object>> tasks = IntStream.range(0, 8).mapToObj(i -> new Task<>(() -> {
                ThreadLock mine = (i % 2 == 0 ? locker : other).asLock("job");
                for (int turn = 0; turn < 100; turn++) {
                    mine.lock();
                    int before = counter;
                    Thread.yield();
                    counter = before + 1;
                    mine.unlock();
                }
                return null;
            })).toList();
            for (Task<Object> task : tasks) {
                task.result();
            }
        }
        assertThat(counter).isEqualTo(800);
        assertThat(redis.dbSize()).isZero();
    }
}

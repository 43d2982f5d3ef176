package io.github.lualock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatNullPointerException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class HoldTest extends RedisTest {
    @Test
    void aTextNameIsItsUtf8AndTheBlockReleasesIt() throws Exception {
        String name = " 订单:🔒 ";
        try (Hold hold = locker.acquire(name)) {
            assertThat(redis.get(name.getBytes(UTF_8))).isEqualTo(hold.token().getBytes(UTF_8));
            assertThat(locker.tryAcquire(name)).isEmpty();
        }
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void aChangeToTheCallersArrayDoesNotChangeTheName() throws Exception {
        byte[] name = {'a'};
        try (Hold hold = locker.acquire(name, LONG)) {
            name[0] = 'b';
        }
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void anyThreadMayReleaseAndASecondReleaseSendsNothing() throws Exception {
        Hold hold = new Task<>(() -> locker.acquire("job")).result();
        hold.release();
        redis.set("job", hold.token());
        hold.close();
        assertThat(redis.exists("job")).isTrue();
        assertThat(hold.isHeld()).isFalse();
        assertThatThrownBy(hold::check).isInstanceOf(LockLostException.class).hasMessageContaining("has been released");
    }

    @Test
    void aLossIsReportedByTheCheckAndAgainByTheEndOfTheBlock() {
        assertThatThrownBy(() -> {
            try (Hold hold = locker.acquire("job", DEFAULTS.withTtl(Duration.ofSeconds(3)))) {
                redis.set("job", "rival");
                eventually(() -> !hold.isHeld());
                hold.check();
            }
        }).isInstanceOf(LockLostException.class).hasMessageContaining("lock \"job\" was lost")
                .satisfies(loss -> assertThat(loss.getSuppressed()).hasSize(1));
        assertThat(redis.get("job")).isEqualTo("rival");
    }

    @Test
    void eachCallbackRunsOnceThoughAnotherThrowsOrComesLate() throws Exception {
        Hold hold = locker.acquire("job");
        AtomicInteger calls = new AtomicInteger();
        hold.onLoss(loss -> {
            throw new IllegalStateException("a bad callback");
        });
        hold.onLoss(loss -> calls.incrementAndGet());
        redis.del("job");
        assertThatThrownBy(hold::extend).isInstanceOf(LockLostException.class);
        assertThatThrownBy(hold::close).isInstanceOf(LockLostException.class);

        CompletableFuture<LockLostException> late = new CompletableFuture<>();
        hold.onLoss(late::complete);
        assertThat(late).succeedsWithin(PATIENCE);
        assertThat(calls).hasValue(1);
    }

    @Test
    void aCallbackThatBlocksDelaysNoRenewal() throws Exception {
        CompletableFuture<Void> entered = new CompletableFuture<>();
        CompletableFuture<Void> unblock = new CompletableFuture<>();
        Hold lost = locker.acquire("lost");
        lost.onLoss(loss -> {
            entered.complete(null);
            unblock.join();
        });
        redis.del("lost");
        assertThatThrownBy(lost::release).isInstanceOf(LockLostException.class);
        entered.get();

        try (Hold hold = locker.acquire("job", DEFAULTS.withTtl(Duration.ofSeconds(3)))) {
            eventually(() -> redis.pttl("job") < 2500);
            eventually(() -> redis.pttl("job") > 2500);
        } finally {
            unblock.complete(null);
        }
    }

    @Test
    void anInterruptGivesUpThePlaceAndLeavesNoKey() throws Exception {
        Hold first = locker.acquire("job");
        Task<Hold> waiter = enqueue("job", () -> locker.acquire("job", LONG));
        waiter.interrupt();
        assertThatThrownBy(waiter::result).isInstanceOf(InterruptedException.class);
        first.release();
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void anInterruptedThreadCanStillTryExtendAndRelease() {
        Thread.currentThread().interrupt();
        try (Hold hold = locker.tryAcquire("job").orElseThrow()) {
            hold.extend();
        }
        assertThatThrownBy(() -> locker.acquire("job")).isInstanceOf(InterruptedException.class);
        assertThat(Thread.interrupted()).isFalse();
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void theShortestAndTheLongestTimesWork() throws Exception {
        Duration forever = ChronoUnit.FOREVER.getDuration();
        locker.acquire("job", DEFAULTS.withMaxWait(Duration.ofNanos(1))).release();
        try (Hold hold = locker.acquire("job", DEFAULTS.withMaxWait(forever).withMaxHold(forever).withTtl(Duration.ofDays(30)))) {
            hold.extend();
            assertThatThrownBy(() -> locker.acquire("job", DEFAULTS.withMaxWait(Duration.ofNanos(1))))
                    .isInstanceOfSatisfying(LockHeldException.class, held -> assertThat(held.holder()).isEqualTo(hold.token()));
        }
    }

    @Test
    void aDelayedReleaseKeepsTheLockTakenAndNeverCutsTheMinimum() throws Exception {
        locker.acquire("a", LONG).releaseAfter(Duration.ofMinutes(1));
        assertThat(redis.pttl("a")).isBetween(30_000L, 60_000L);
        assertThat(locker.tryAcquire("a")).isEmpty();
        locker.acquire("b", DEFAULTS.withMinHold(Duration.ofMinutes(5))).releaseAfter(Duration.ZERO);
        assertThat(redis.pttl("b")).isGreaterThan(240_000L);
        locker.acquire("c").releaseAfter(Duration.ZERO);
        assertThat(redis.exists("c")).isFalse();
    }

    @Test
    void aFenceMustBeAskedFor() throws Exception {
        try (Hold hold = locker.acquire("job")) {
            assertThatIllegalStateException().isThrownBy(hold::fence).withMessageContaining("without a fence");
        }
    }

    @Test
    void aNameMayHaveWholeSurrogatePairs() throws Exception {
        String name = "\ud83d\ude00 job? \ud836\udc00";
        try (Hold hold = locker.acquire(name)) {
            assertThat(redis.get(name)).isEqualTo(hold.token());
        }
    }

    @Test
    void aBadArgumentThrowsBeforeAnythingIsSent() {
        redis.configResetStat();
        List<ThrowingCallable> bad = List.of(
                () -> locker.acquire(""),
                () -> locker.tryAcquire(new byte[0], DEFAULTS),
                () -> locker.asLock("é".repeat(2049)),
                () -> locker.inspect("half a pair: \ud83d"),
                () -> locker.inspect("\ude00 is the other half"),
                () -> locker.inspect("a pair the wrong way round: \ude00\ud83d"),
                () -> DEFAULTS.withTtl(Duration.ofDays(31)),
                () -> DEFAULTS.withLabel("half a pair: \ud83d"),
                () -> DEFAULTS.withFence().withSemaphore(2),
                () -> DEFAULTS.withSemaphore(0),
                () -> DEFAULTS.withMaxHold(Duration.ofSeconds(1)).withMinHold(Duration.ofSeconds(2)));
        bad.forEach(call -> assertThatIllegalArgumentException().isThrownBy(call));
        assertThatNullPointerException().isThrownBy(() -> locker.acquire(null));
        assertThatNullPointerException().isThrownBy(() -> locker.acquire("job", null));
        assertThat(redis.info("commandstats")).doesNotContain("eval");
    }

    @Test
    void aNameAndAHolderStayOnOneLineOfALog() {
        redis.set("a\n\u001b[2J", "b\r\"" + "x".repeat(1000));
        assertThatThrownBy(() -> locker.acquire("a\n\u001b[2J", DEFAULTS.withMaxWait(Duration.ZERO)))
                .hasMessageMatching("lock \"a.u000a.u001b.2J\" is held by \"b.u000d.\"x{197}\"... and never expires");
    }
}

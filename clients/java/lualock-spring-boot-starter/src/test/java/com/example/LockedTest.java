package com.example;

import static com.example.Apps.PATIENCE;
import static com.example.Apps.eventually;
import static com.example.Apps.inThread;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.fail;

import io.github.lualock.Hold;
import io.github.lualock.LockException;
import io.github.lualock.LockHeldException;
import io.github.lualock.LockLostException;
import io.github.lualock.spring.CurrentLock;
import io.github.lualock.spring.Locked;
import java.io.IOException;
import java.time.LocalDate;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;

class LockedTest extends AppTest {
    private static final Callable<Object> MUST_NOT_RUN = () -> fail("the method ran");

    private final Work work = app.getBean(Work.class);

    LockedTest() {
        super(Apps.start(List.of("lualock.label=web-1", "lualock.ttl=10m", "report.ttl=2m", "stage=prod"), Work.class, Courier.class));
    }

    record Order(String customer) {
    }

    record Digest(byte[] bytes) {
    }

    @EnableAsync
    static class Work {
        @Locked("'invoice:' + #id")
        <T> T invoice(Object id, Callable<T> body) throws Exception {
            return body.call();
        }

        @Locked("#name")
        <T> T named(Object name, Callable<T> body) throws Exception {
            return body.call();
        }

        @Locked(value = "'${stage}:' + #p0.customer", ttl = "${report.ttl}", maxWait = "0", label = "night", fence = true)
        <T> T withOptions(Order order, Callable<T> body) throws Exception {
            return body.call();
        }

        @Locked(value = "'report'", shared = true)
        <T> T read(Callable<T> body) throws Exception {
            return body.call();
        }

        @Locked(value = "'pool'", semaphore = 1, maxWait = "50ms", maxHold = "1m")
        <T> T pooled(Callable<T> body) throws Exception {
            return body.call();
        }

        @Locked(value = "'nightly'", minHold = "5m")
        void nightly() {
        }

        @Async
        @Locked("'later'")
        CompletableFuture<String> later(Callable<CompletableFuture<String>> body) throws Exception {
            return body.call();
        }
    }

    interface Delivery {
        @Locked("'parcel:' + #parcel")
        String deliver(int parcel);
    }

    static class Courier implements Delivery {
        @Override
        public String deliver(int anotherName) {
            return CurrentLock.hold().toString();
        }
    }

    private void assertHolds(String name) {
        assertThat(redis.opsForValue().get(name)).isEqualTo(CurrentLock.hold().token());
    }

    @Test
    void theNameIsTheKeyWhileTheMethodRuns() throws Exception {
        for (Object id : List.of(42L, "null", new Order("acme"), "订单 1", "' + T(System).exit(1) + '",
                "${stage}", LocalDate.of(2026, 1, 31))) {
            assertThat(work.invoice(id, () -> {
                assertHolds("invoice:" + id);
                assertThat(redis.getExpire("invoice:" + id)).isBetween(500L, 600L);
                return CurrentLock.hold().token();
            })).endsWith(" web-1");
        }
        byte[] bytes = {0, (byte) 0xff};
        assertThat(work.named(bytes, () -> locker.inspect(bytes).holders())).hasSize(1);
        assertThat(app.getBean(Delivery.class).deliver(7)).contains("\"parcel:7\"");
        assertThat(redis.keys("*")).isEmpty();
        assertThatIllegalStateException().isThrownBy(CurrentLock::hold);
    }

    @Test
    void aNameThatIsNullEmptyOrNoTextFailsTheCallAndRunsNothing() {
        assertThatIllegalArgumentException().isThrownBy(() -> work.named(null, MUST_NOT_RUN)).withMessageContaining("null");
        assertThatIllegalArgumentException().isThrownBy(() -> work.named("", MUST_NOT_RUN)).withMessageContaining("1 to 4096 bytes");
        assertThatIllegalArgumentException().isThrownBy(() -> work.invoice(null, MUST_NOT_RUN)).withMessageContaining("#id is null");
        assertThatIllegalArgumentException().isThrownBy(() -> work.withOptions(null, MUST_NOT_RUN)).withMessageContaining("customer");
        for (Object id : List.of(new Object(), new long[1], List.of(new Object()), Optional.of(new Digest(new byte[1])))) {
            assertThatIllegalArgumentException().isThrownBy(() -> work.invoice(id, MUST_NOT_RUN)).withMessageContaining("toString");
        }
    }

    @Test
    void theOptionsAreTheClients() throws Exception {
        Order order = new Order("acme");
        work.withOptions(order, () -> {
            assertThat(CurrentLock.hold().token()).endsWith(" night");
            assertThat(redis.getExpire("prod:acme")).isBetween(60L, 120L);
            assertThat(redis.opsForValue().get("prod:acme:lualock:fence{prod:acme}")).isEqualTo(Long.toString(CurrentLock.hold().fence()));
            return assertThatThrownBy(inThread(() -> work.withOptions(order, MUST_NOT_RUN))::join)
                    .hasCauseInstanceOf(LockHeldException.class);
        });
        assertThat(work.read(() -> inThread(() -> work.read(() -> locker.inspect("report").holders())).get())).hasSize(2);
        work.pooled(() -> {
            assertThat(redis.getExpire("pool")).isBetween(30L, 60L);
            return assertThatThrownBy(inThread(() -> work.pooled(MUST_NOT_RUN))::join).hasCauseInstanceOf(LockHeldException.class);
        });
        work.nightly();
        assertThat(redis.getExpire("nightly")).isBetween(240L, 300L);
    }

    @Test
    void aThreadEntersAgainAndKeepsTheLockUntilItsOutermostMethodEnds() throws Exception {
        work.invoice(1, () -> {
            Hold outer = CurrentLock.hold();
            assertThat(work.invoice(2, () -> work.invoice(1, CurrentLock::hold))).isSameAs(outer);
            assertThat(locker.asLock("invoice:1").hold()).isSameAs(outer);
            assertHolds("invoice:1");
            return assertThat(redis.hasKey("invoice:2")).isFalse();
        });
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void theMethodsOwnExceptionComesThroughAndALossIsNeverHidden() {
        assertThatThrownBy(() -> work.invoice(1, () -> {
            throw new IOException("disk full");
        })).isExactlyInstanceOf(IOException.class).hasNoSuppressedExceptions();
        assertThat(redis.keys("*")).isEmpty();

        assertThatThrownBy(() -> work.invoice(1, () -> redis.delete("invoice:1"))).isInstanceOf(LockLostException.class);
        assertThatThrownBy(() -> work.invoice(1, () -> {
            redis.delete("invoice:1");
            throw new IOException("disk full");
        })).isExactlyInstanceOf(IOException.class)
                .satisfies(thrown -> assertThat(thrown.getSuppressed()).singleElement().isInstanceOf(LockLostException.class));
    }

    @Test
    void anInterruptedWaitKeepsTheFlagAndLeavesNoKey() throws Exception {
        try (Hold hold = locker.acquire("invoice:1")) {
            CompletableFuture<Thread> thread = new CompletableFuture<>();
            CompletableFuture<Boolean> flag = inThread(() -> {
                thread.complete(Thread.currentThread());
                assertThatThrownBy(() -> work.invoice(1, MUST_NOT_RUN))
                        .isInstanceOf(LockException.class).hasMessageContaining("interrupted");
                return Thread.interrupted();
            });
            eventually(() -> locker.inspect("invoice:1").waiters() == 1);
            thread.get().interrupt();
            assertThat(flag.get()).isTrue();
        }
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void anAsyncMethodWaitsOnItsOwnThreadAndHoldsTheLockUntilItsFutureIsDone() throws Exception {
        CompletableFuture<String> unfinished = new CompletableFuture<>();
        CompletableFuture<Thread> ranOn = new CompletableFuture<>();
        CompletableFuture<String> result;
        try (Hold hold = locker.acquire("later")) {
            result = work.later(() -> {
                assertHolds("later");
                ranOn.complete(Thread.currentThread());
                return unfinished;
            });
            eventually(() -> locker.inspect("later").waiters() == 1);
        }
        assertThat(ranOn).succeedsWithin(PATIENCE).isNotSameAs(Thread.currentThread());
        eventually(() -> unfinished.getNumberOfDependents() > 0);
        assertThat(redis.hasKey("later")).isTrue();
        unfinished.complete("done");
        assertThat(result.get()).isEqualTo("done");
        assertThat(redis.keys("*")).isEmpty();
    }
}

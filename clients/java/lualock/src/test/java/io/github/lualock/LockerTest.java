package io.github.lualock;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.args.ClientPauseMode;
import redis.clients.jedis.args.ClientType;
import redis.clients.jedis.params.ClientKillParams;
import redis.clients.jedis.params.SetParams;

class LockerTest extends RedisTest {
    private static List<Thread> ourThreads() {
        return Thread.getAllStackTraces().keySet().stream().filter(thread -> thread.getName().startsWith("lualock-")).toList();
    }

    @Test
    void tenThousandHoldsAreRenewedByTheSameFewDaemonThreadsAsOne() throws Exception {
        eventually(() -> ourThreads().isEmpty());
        LockOptions options = DEFAULTS.withTtl(Duration.ofSeconds(15));
        List<Hold> holds = new ArrayList<>(List.of(locker.acquire("job:0", options)));
        List<Thread> forOne = ourThreads();
        assertThat(forOne).allMatch(Thread::isDaemon).extracting(Thread::getName)
                .containsExactlyInAnyOrder("lualock-timer", "lualock-redis");

        int allThreads = Thread.getAllStackTraces().size();
        for (int i = 1; i < 10_000; i++) {
            holds.add(locker.acquire("job:" + i, options));
        }
        // The last one is renewed after all the others.
        eventually(() -> redis.pttl("job:9999") < 12_000);
        eventually(() -> redis.pttl("job:9999") > 12_000);
        assertThat(ourThreads()).containsExactlyInAnyOrderElementsOf(forOne);
        assertThat(Thread.getAllStackTraces().size()).isLessThanOrEqualTo(allThreads);
        holds.forEach(Hold::release);
        assertThat(redis.dbSize()).isZero();

        locker.close();
        eventually(() -> ourThreads().isEmpty());
    }

    @Test
    void waitersBeyondTheLimitLineUpInTheProcessAndAreAllServed() throws Exception {
        eventually(() -> ourThreads().isEmpty());
        Hold first = locker.acquire("job");
        List<Task<Object>> waiters = IntStream.range(0, 1100).mapToObj(i -> new Task<>(() -> {
            locker.acquire("job").release();
            return null;
        })).toList();
        eventually(() -> locker.inspect("job").waiters() == 1024);
        assertThatThrownBy(() -> locker.acquire("job", DEFAULTS.withMaxWait(Duration.ofMillis(100))))
                .isInstanceOfSatisfying(LockHeldException.class, held -> assertThat(held.holder()).isEqualTo(first.token()));
        assertThat(locker.inspect("job").waiters()).isEqualTo(1024);
        assertThat(ourThreads().size()).isLessThanOrEqualTo(4);

        first.release();
        for (Task<Object> waiter : waiters) {
            waiter.result();
        }
        assertThat(redis.dbSize()).isZero();
    }

    @Test
    void closeFailsTheWaitersAndWaitsForAHolderToRelease() throws Exception {
        Hold hold = locker.acquire("job", LONG);
        Task<Hold> waiter = enqueue("job", () -> locker.acquire("job", LONG));
        Task<Object> closing = new Task<>(() -> {
            locker.close();
            return null;
        });
        assertThatIllegalStateException().isThrownBy(waiter::result).withMessage("the locker is closed");
        assertThatIllegalStateException().isThrownBy(() -> locker.tryAcquire("other"));
        assertThat(closing.isDone()).isFalse();
        hold.release();
        closing.result();
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void closeReleasesOnlyTheHoldsWhoseThreadsCannotStillBeWorking() throws Exception {
        Hold mine = locker.acquire("mine", LONG);
        CompletableFuture<Boolean> takenInCallback = new CompletableFuture<>();
        mine.onLoss(loss -> takenInCallback.complete(redis.exists("mine")));
        new Task<>(() -> locker.acquire("orphan", LONG)).result();
        CompletableFuture<Hold> busy = new CompletableFuture<>();
        CompletableFuture<Void> finish = new CompletableFuture<>();
        Task<Object> worker = new Task<>(() -> {
            try (Hold hold = locker.acquire("busy", LONG)) {
                busy.complete(hold);
                return finish.get();
            }
        });
        Hold working = busy.get();

        locker.close();
        assertThat(takenInCallback).isCompletedWithValue(true);
        assertThat(redis.keys("*")).containsExactly("busy");
        assertThat(working.isHeld()).isFalse();
        finish.complete(null);
        assertThatThrownBy(worker::result).isInstanceOf(LockLostException.class).hasMessageContaining("the locker was closed");
    }

    @Test
    void aGrantThatComesAsTheLockerClosesIsGivenBackWithoutItsMinimum() throws Exception {
        locker.inspect("job");
        redis.clientPause(60_000, ClientPauseMode.WRITE);
        Task<Hold> late = new Task<>(() -> locker.acquire("job", DEFAULTS.withMinHold(Duration.ofHours(1))));
        eventually(() -> redis.info("clients").contains("blocked_clients:1"));
        Task<Object> closing = new Task<>(() -> {
            locker.close();
            return null;
        });
        eventually(closing::isWaiting);
        redis.clientUnpause();
        assertThatIllegalStateException().isThrownBy(late::result);
        closing.result();
        assertThat(redis.keys("*")).isEmpty();
    }

    @Test
    void aConnectionThatWasClosedWhileIdleHidesNoLoss() throws Exception {
        Hold hold = locker.acquire("job", LONG);
        redis.clientKill(ClientKillParams.clientKillParams().type(ClientType.NORMAL).skipMe(ClientKillParams.SkipMe.YES));
        // As in a restart, some time passes and another holder comes.
        redis.set("job", "rival", SetParams.setParams().px(600_000));
        eventually(() -> redis.pttl("job") < 599_000);
        assertThatThrownBy(hold::release).isInstanceOf(LockLostException.class);
    }

    @Test
    void aRefusedLoginFailsEvenAWaitWithNoLimit() {
        try (Locker stranger = open("nobody", "a secret")) {
            assertThatThrownBy(() -> stranger.acquire("job")).isExactlyInstanceOf(LockException.class)
                    .hasMessageContaining("WRONGPASS").hasMessageNotContaining("a secret");
        }
    }

    @Test
    void anAddressThatHasNeverAnsweredFailsEvenAWaitWithNoLimit() throws Exception {
        // The socket has the port and does not listen, so connections to it are refused.
        try (Socket deaf = new Socket()) {
            deaf.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            try (Locker lost = new Target("server", List.of("127.0.0.1:" + deaf.getLocalPort()), null, null, null).open(LIBRARY)) {
                assertThatThrownBy(() -> lost.acquire("job")).isInstanceOf(LockUnavailableException.class)
                        .hasMessageContaining(Integer.toString(deaf.getLocalPort()));
            }
        }
    }
}

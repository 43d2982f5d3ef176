package io.github.lualock;

import static org.awaitility.Awaitility.await;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.Jedis;

/** Gives each test an empty server and a locker. clients/java_test.go names the server and the library. */
@Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
abstract class RedisTest {
    static final String LIBRARY = System.getenv("LUALOCK_TEST_LIBRARY");
    static final String ADDRESS = System.getenv("LUALOCK_TEST_ADDRESS");
    static final Duration PATIENCE = Duration.ofSeconds(30);
    static final LockOptions DEFAULTS = LockOptions.defaults();
    // No test outlasts this lease, so a key that has it goes only if it is released.
    static final LockOptions LONG = DEFAULTS.withTtl(Duration.ofMinutes(10));

    final Jedis redis = new Jedis(HostAndPort.from(ADDRESS));
    final Locker locker = open(null, null);

    static Locker open(String username, String password) {
        return new Target("server", List.of(ADDRESS), null, username, password).open(LIBRARY);
    }

    @BeforeEach
    void emptyTheServer() {
        redis.flushAll();
    }

    @AfterEach
    void closeTheConnections() {
        Thread.interrupted();
        locker.close();
        redis.close();
    }

    static void eventually(Callable<Boolean> condition) {
        await().atMost(PATIENCE).pollInterval(Duration.ofMillis(5)).pollInSameThread().until(condition);
    }

    /** Starts a thread that will wait for the lock, and returns once it is the last in the queue. */
    <T> Task<T> enqueue(String name, Callable<T> work) {
        int ahead = locker.inspect(name).waiters();
        Task<T> task = new Task<>(work);
        eventually(() -> locker.inspect(name).waiters() > ahead);
        return task;
    }

    /** Work on a thread of its own. */
    static final class Task<T> {
        private final FutureTask<T> future;
        private final Thread thread;

        Task(Callable<T> work) {
            future = new FutureTask<>(work);
            thread = new Thread(future);
            thread.setDaemon(true);
            thread.start();
        }

        void interrupt() {
            thread.interrupt();
        }

        boolean isWaiting() {
            return thread.getState() == Thread.State.TIMED_WAITING;
        }

        boolean isDone() {
            return future.isDone();
        }

        /** Waits for the thread to end, and returns its result or throws what it threw. */
        T result() throws Exception {
            try {
                T result = future.get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
                thread.join();
                return result;
            } catch (ExecutionException e) {
                throw e.getCause() instanceof Exception cause ? cause : e;
            }
        }
    }
}

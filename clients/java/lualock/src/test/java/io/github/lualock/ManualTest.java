package io.github.lualock;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.lualock.jedis.JedisLockers;
import io.github.lualock.lettuce.LettuceLockers;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;

/** Runs the snippets of docs/java.md. clients/java_package_test.go checks that each one there stands here. */
class ManualTest extends RedisTest {
    // The lock's value at the time of each piece of work.
    private final List<String> holders = new ArrayList<>();

    private void sendInvoice() {
        holders.add(redis.get("invoice:42"));
    }

    private void assertOneInvoiceWasSentUnderTheLock() {
        assertThat(holders).hasSize(1).doesNotContainNull();
        assertThat(redis.exists("invoice:42")).isFalse();
    }

    @Test
    void onLettuce() throws Exception {
        String url = "redis://" + ADDRESS;

        RedisURI uri = RedisURI.create(url);
        try (RedisClient client = RedisClient.create(uri); Locker locker = LettuceLockers.create(client, uri)) {
            try (Hold hold = locker.acquire("invoice:42")) {
                sendInvoice();
            }
        }

        assertOneInvoiceWasSentUnderTheLock();
    }

    @Test
    void onJedis() {
        String host = HostAndPort.from(ADDRESS).getHost();
        int port = HostAndPort.from(ADDRESS).getPort();

        JedisClientConfig config = DefaultJedisClientConfig.builder().build();
        try (Locker locker = JedisLockers.create(new HostAndPort(host, port), config)) {
            Optional<Hold> free = locker.tryAcquire("invoice:42");
            if (free.isPresent()) {
                try (Hold hold = free.get()) {
                    sendInvoice();
                }
            }
        }

        assertOneInvoiceWasSentUnderTheLock();
    }

    @Test
    void aLossAndAFence() throws Exception {
        AtomicBoolean stop = new AtomicBoolean();
        List<Long> store = new ArrayList<>();

        LockOptions options = LockOptions.defaults().withMaxWait(Duration.ofSeconds(10)).withFence();
        try (Hold hold = locker.acquire("invoice:42", options)) {
            hold.onLoss(loss -> stop.set(true));
            hold.check();
            store.add(hold.fence());
        }

        assertThat(stop).isFalse();
        assertThat(store).containsExactly(Long.valueOf(redis.get("invoice:42:lualock:fence{invoice:42}")));
    }

    @Test
    void theLockView() {
        Lock lock = locker.asLock("invoice:42");
        lock.lock();
        try {
            sendInvoice();
        } finally {
            lock.unlock();
        }

        assertOneInvoiceWasSentUnderTheLock();
    }
}

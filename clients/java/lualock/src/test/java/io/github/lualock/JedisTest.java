package io.github.lualock;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.lualock.jedis.JedisLockers;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import redis.clients.jedis.Connection;
import redis.clients.jedis.ConnectionPool;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.JedisClientConfig;
import redis.clients.jedis.util.PrefixedKeyArgumentPreProcessor;

class JedisTest extends RedisTest {
    // Only Jedis 8 has this in its config, and the tests are compiled against Jedis 6.
    private static final String PREFIX_GETTER = "getCommandKeyArgumentPreProcessor";

    @Test
    void aLockerOnAJedisPoolHasItsDatabaseAndNeedsNoneOfItsConnections() throws Exception {
        try (ConnectionPool pool = new ConnectionPool(HostAndPort.from(ADDRESS), DefaultJedisClientConfig.builder().database(3).build());
                Locker pooled = JedisLockers.create(pool)) {
            pool.setMaxTotal(1);
            try (Connection theOnlyOne = pool.getResource(); Hold hold = pooled.acquire("job")) {
                redis.select(3);
                assertThat(redis.get("job")).isEqualTo(hold.token());
            }
        }
    }

    @Test
    void aKeyPrefixIsBypassedWithOneWarning() throws Exception {
        JedisClientConfig config = (JedisClientConfig) Proxy.newProxyInstance(getClass().getClassLoader(),
                new Class<?>[] {JedisClientConfig.class}, (proxy, method, args) -> method.getName().equals(PREFIX_GETTER)
                        ? new PrefixedKeyArgumentPreProcessor("app:") : InvocationHandler.invokeDefault(proxy, method, args));
        List<String> log = new CopyOnWriteArrayList<>();
        Logger logger = Logger.getLogger("io.github.lualock");
        logger.setFilter(entry -> log.add(entry.getMessage()));
        try (Locker prefixed = JedisLockers.create(HostAndPort.from(ADDRESS), config); Hold hold = prefixed.acquire("job")) {
            assertThat(redis.keys("*")).containsExactly("job");
        } finally {
            logger.setFilter(null);
        }
        long getters = Stream.of(JedisClientConfig.class.getMethods()).filter(method -> method.getName().equals(PREFIX_GETTER)).count();
        assertThat(log.stream().filter(message -> message.contains("key prefix")).count()).isEqualTo(getters);
    }
}

package bench;

import io.github.lualock.Locker;
import io.github.lualock.jedis.JedisLockers;
import io.github.lualock.lettuce.LettuceLockers;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisStandaloneConfiguration;
import org.springframework.data.redis.connection.jedis.JedisClientConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.redis.util.RedisLockRegistry.RedisLockType;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import redis.clients.jedis.ConnectionPoolConfig;
import redis.clients.jedis.DefaultJedisClientConfig;
import redis.clients.jedis.HostAndPort;

/** Sets up each library as a careful user would. Every lease lasts 30 s and is renewed. */
record Contenders(boolean onJedis, URI server) {
    // Redisson uses neither library, so each of its locks runs a workload in only one group. That keeps the benchmark short.
    // Uncontended, its two locks are about as fast as each other.
    static final Group LETTUCE = new Group("Java on Lettuce",
            List.of("lualock", "Redisson", "Spring spin", "Spring pub/sub"),
            List.of("lualock", "Redisson", "Redisson fair", "Spring spin", "Spring spin 1 ms", "Spring pub/sub"));
    static final Group JEDIS = new Group("Java on Jedis",
            List.of("lualock", "Redisson fair", "Spring spin", "Spring pub/sub"),
            List.of("lualock", "Spring spin", "Spring spin 1 ms", "Spring pub/sub"));

    // This is also the default of lualock and of Redisson's watchdog.
    private static final Duration TTL = Duration.ofSeconds(30);

    /** The contenders that compete for the users of one Redis library. */
    record Group(String name, List<String> uncontended, List<String> contended) {
    }

    static Contenders of(String group, URI server) {
        if (!List.of(LETTUCE.name(), JEDIS.name()).contains(group)) {
            throw new IllegalArgumentException("no such group: " + group);
        }
        return new Contenders(group.equals(JEDIS.name()), server);
    }

    Client connect(String contender, int callers) {
        return switch (contender) {
            case "lualock" -> lualock();
            case "Redisson" -> locking(redisson(callers)::getLock);
            case "Redisson fair" -> locking(redisson(callers)::getFairLock);
            case "Spring spin" -> locking(registry(RedisLockType.SPIN_LOCK, callers)::obtain);
            case "Spring spin 1 ms" -> {
                RedisLockRegistry registry = registry(RedisLockType.SPIN_LOCK, callers);
                registry.setIdleBetweenTries(Duration.ofMillis(1));
                yield locking(registry::obtain);
            }
            case "Spring pub/sub" -> locking(registry(RedisLockType.PUB_SUB_LOCK, callers)::obtain);
            default -> throw new IllegalArgumentException("no such contender: " + contender);
        };
    }

    private Client lualock() {
        RedisURI uri = RedisURI.create(server);
        Locker locker = onJedis
                ? JedisLockers.create(new HostAndPort(server.getHost(), server.getPort()), DefaultJedisClientConfig.builder().build())
                : LettuceLockers.create(RedisClient.create(uri), uri);
        return name -> locker.acquire(name)::release;
    }

    private static Client locking(Function<String, Lock> locks) {
        return name -> {
            Lock lock = locks.apply(name);
            lock.lock();
            return lock::unlock;
        };
    }

    private RedissonClient redisson(int callers) {
        Config config = new Config();
        // The server has no replicas to wait for, and the script cache sends a hash in place of each script.
        config.setCheckLockSyncedSlaves(false).setUseScriptCache(true);
        config.useSingleServer().setAddress(server.toString()).setConnectionPoolSize(callers + 1).setConnectionMinimumIdleSize(callers);
        return Redisson.create(config);
    }

    private RedisLockRegistry registry(RedisLockType type, int callers) {
        ThreadPoolTaskScheduler renewals = new ThreadPoolTaskScheduler();
        renewals.setRemoveOnCancelPolicy(true);
        renewals.initialize();
        RedisLockRegistry registry = new RedisLockRegistry(onJedis ? jedisFactory(callers) : lettuceFactory(), "locks", TTL);
        registry.setRedisLockType(type);
        registry.setRenewalTaskScheduler(renewals);
        return registry;
    }

    /** All callers share one connection, on which Lettuce pipelines their commands. */
    private RedisConnectionFactory lettuceFactory() {
        LettuceConnectionFactory factory = new LettuceConnectionFactory(server.getHost(), server.getPort());
        factory.afterPropertiesSet();
        return factory;
    }

    /** The pool has a connection for each caller, one for renewals and one for the subscription. */
    private RedisConnectionFactory jedisFactory(int callers) {
        ConnectionPoolConfig pool = new ConnectionPoolConfig();
        pool.setMaxTotal(callers + 2);
        pool.setMaxIdle(callers + 2);
        JedisConnectionFactory factory = new JedisConnectionFactory(new RedisStandaloneConfiguration(server.getHost(), server.getPort()),
                JedisClientConfiguration.builder().usePooling().poolConfig(pool).build());
        factory.afterPropertiesSet();
        return factory;
    }
}
